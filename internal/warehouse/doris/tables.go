package doris

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirdb/weir/internal/wait"
	"github.com/weirdb/weir/internal/warehouse/driver"
)

const (
	// layout is the comment of a created table, and its version.
	layout = "Weir rows, layout 1"
	// partitionName is the name that dynamic partitioning gives to a day, as a layout of package time.
	partitionName = "p20060102"
	// patience bounds a wait for a change that Doris has accepted to show.
	patience = 30 * time.Second
)

// Without dynamic_partition.start, Doris drops no partition. Hashing by sequence number makes each tablet a fair sample of its day.
const createTable = `CREATE TABLE IF NOT EXISTS %[1]s (
  ` + dayColumn + ` DATE NOT NULL,
  ` + driver.SourceColumn + ` VARCHAR(%[2]d) NOT NULL,
  ` + driver.TimeColumn + ` BIGINT NOT NULL,
  ` + driver.SeqColumn + ` BIGINT NOT NULL,
  ` + driver.RareColumn + ` STRING NOT NULL,
  ` + partsColumn + ` VARIANT NULL
) ENGINE = OLAP
UNIQUE KEY (` + dayColumn + `, ` + driver.SourceColumn + `, ` + driver.TimeColumn + `, ` + driver.SeqColumn + `)
COMMENT '` + layout + `'
PARTITION BY RANGE (` + dayColumn + `) ()
DISTRIBUTED BY HASH (` + driver.SeqColumn + `) BUCKETS %[3]d
PROPERTIES (%[4]s
  'enable_unique_key_merge_on_write' = 'true',
  'compression' = 'zstd',
  'dynamic_partition.enable' = 'true',
  'dynamic_partition.time_unit' = 'DAY',
  'dynamic_partition.time_zone' = 'UTC',
  'dynamic_partition.end' = '2',
  'dynamic_partition.prefix' = 'p',
  'dynamic_partition.buckets' = '%[3]d'
)`

func (c *cluster) Create(ctx context.Context, table string) error {
	found, err := c.describe(ctx, table)
	if errors.Is(err, driver.ErrNoTable) {
		if err = c.create(ctx, table); err == nil {
			found, err = c.describe(ctx, table)
		}
	}
	if err == nil && found.comment != layout {
		return fmt.Errorf("the table %s has the comment %q, not %q: another program or a newer Weir made it", c.quoteTable(table), c.tidy(found.comment), layout)
	}
	return err
}

func (c *cluster) create(ctx context.Context, table string) error {
	replicas := ""
	if c.replicas > 0 {
		replicas = fmt.Sprintf("\n  'replication_num' = '%d',", c.replicas)
	}
	database, _ := c.locate(table)
	if err := c.sql.exec(ctx, "CREATE DATABASE IF NOT EXISTS "+quoteName(database)); err != nil {
		return err
	}
	return c.sql.exec(ctx, fmt.Sprintf(createTable, c.quoteTable(table), driver.MaxSourceBytes, c.buckets, replicas))
}

type description struct{ engine, comment string }

func (c *cluster) describe(ctx context.Context, table string) (description, error) {
	database, name := c.locate(table)
	rows, err := c.sql.list(ctx, "SELECT `ENGINE`, TABLE_COMMENT FROM information_schema.`tables` WHERE TABLE_SCHEMA = "+
		quoteText(database)+" AND TABLE_NAME = "+quoteText(name), "ENGINE", "TABLE_COMMENT")
	if err != nil {
		return description{}, err
	} else if len(rows) == 0 {
		return description{}, fmt.Errorf("%w: %s", driver.ErrNoTable, c.quoteTable(table))
	}
	return description{rows[0][0], rows[0][1]}, nil
}

// Extend has nothing to change, since a VARIANT takes any part.
func (c *cluster) Extend(ctx context.Context, table string, _ []driver.Column) error {
	return c.sql.exec(ctx, "DESC "+c.quoteTable(table))
}

// partitions returns the names of a table's partitions, or only the given one if the table has it.
func (c *cluster) partitions(ctx context.Context, table, only string) ([]string, error) {
	statement := "SHOW PARTITIONS FROM " + c.quoteTable(table)
	if only != "" {
		statement += " WHERE PartitionName = " + quoteText(only)
	}
	rows, err := c.sql.list(ctx, statement, "PartitionName")
	if err != nil {
		return nil, err
	}
	names := make([]string, len(rows))
	for i, row := range rows {
		names[i] = row[0]
	}
	return names, nil
}

// needPartition adds the partition of a day that dynamic partitioning has not made: a past one, or one far ahead.
func (c *cluster) needPartition(ctx context.Context, table string, day time.Time) error {
	name := day.Format(partitionName)
	if found, err := c.partitions(ctx, table, name); err != nil || len(found) > 0 {
		return err
	}
	return c.alterPartitions(ctx, table, fmt.Sprintf("ADD PARTITION IF NOT EXISTS %s VALUES [('%s'), ('%s'))",
		name, day.Format(time.DateOnly), day.AddDate(0, 0, 1).Format(time.DateOnly)))
}

func (c *cluster) DropBefore(ctx context.Context, table string, midnight int64) error {
	names, err := c.partitions(ctx, table, "")
	var drops []string
	for _, name := range names {
		if day, err := time.Parse(partitionName, name); err == nil && day.Before(dayOf(midnight)) {
			drops = append(drops, "DROP PARTITION IF EXISTS "+name)
		}
	}
	if len(drops) == 0 {
		return err
	}
	return c.alterPartitions(ctx, table, drops...)
}

// alterPartitions pauses dynamic partitioning, as Doris demands. If that stays paused, the next day's
// first load finds no partition, comes here, and resumes it.
func (c *cluster) alterPartitions(ctx context.Context, table string, changes ...string) error {
	select {
	case c.altering <- struct{}{}:
		defer func() { <-c.altering }()
	case <-ctx.Done():
		return ctx.Err()
	}
	alter := func(change string) error { return c.sql.exec(ctx, "ALTER TABLE "+c.quoteTable(table)+" "+change) }
	// Another process may resume it in between.
	err := until(ctx, "another process keeps changing the partitions", func() (bool, error) {
		err := alter("SET ('dynamic_partition.enable' = 'false')")
		for i := 0; i < len(changes) && err == nil; i++ {
			err = alter(changes[i])
		}
		if errors.Is(err, errDynamic) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return err
	}
	return alter("SET ('dynamic_partition.enable' = 'true')")
}

func (c *cluster) Delete(ctx context.Context, table, where string) error {
	// With a function in the condition, Doris deletes by key. Plain comparisons take another way in some versions,
	// which refuses a condition that is always true, or from which it can tell no partition.
	rows := fmt.Sprintf(" FROM %s WHERE abs(%s) > 0 AND (%s)", c.quoteTable(table), driver.SeqColumn, where)
	// A DELETE also succeeds when it is committed but not yet visible.
	return until(ctx, "deleted rows are still visible", func() (bool, error) {
		if err := c.sql.exec(ctx, "DELETE"+rows); err != nil {
			return false, err
		}
		left, err := c.sql.list(ctx, "SELECT "+driver.SeqColumn+rows+" LIMIT 1", driver.SeqColumn)
		return len(left) == 0, err
	})
}

// until calls try, ever less often, until it is done or fails, or patience runs out.
func until(ctx context.Context, complaint string, try func() (done bool, err error)) error {
	deadline := time.Now().Add(patience)
	for pause := 5 * time.Millisecond; time.Now().Before(deadline); pause = min(2*pause, 2*time.Second) {
		if done, err := try(); done || err != nil {
			return err
		}
		if !wait.For(ctx, pause) {
			return ctx.Err()
		}
	}
	return fmt.Errorf("%w: after %v, %s", driver.ErrUnavailable, patience, complaint)
}
