package system

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/weirdb/weir/bench/answer"
	"github.com/weirdb/weir/bench/workload"
)

// chdbBridge answers each line, a statement as a JSON string, with a chdbReply.
const chdbBridge = `
const session = new (require("chdb").Session)(process.argv[1]);
(async () => {
  for await (const line of require("readline").createInterface({ input: process.stdin })) {
    const reply = await session.queryAsync(JSON.parse(line), { format: "JSONEachRow" }).then(
      (result) => ({ rows: result.text(), seconds: result.elapsed }),
      (error) => ({ error: String(error.message) }));
    process.stdout.write(JSON.stringify(reply) + "\n");
  }
  session.close();
})();`

type chdbReply struct {
	Rows, Error string
	Seconds     float64
}

// chdb is a recent ClickHouse, embedded in a Node.js process and timed by its own timer.
type chdb struct {
	shell
	layout  chdbLayout
	replies *json.Decoder
	// activeBytes leaves out the parts that merges have replaced, which ClickHouse removes only later.
	activeBytes int64
}

// NewClickHouseZSTD drives a small table with Bloom indexes. Its program is a Node.js that can require chdb.
func NewClickHouseZSTD(setup Setup) System { return newChdb(setup, zstdLayout) }

// NewClickHouseLZ4 drives a table that is ordered by time and quick to decompress.
func NewClickHouseLZ4(setup Setup) System { return newChdb(setup, lz4Layout) }

// NewClickHouseViews drives that table with a materialized view for each repeated query, and asks only those.
func NewClickHouseViews(setup Setup) System { return newChdb(setup, viewsLayout) }

func newChdb(setup Setup, layout chdbLayout) *chdb {
	return &chdb{shell: shell{installation: installation{Setup: setup}}, layout: layout}
}

func (c *chdb) Name() string { return c.layout.name }

func (c *chdb) Version(ctx context.Context) (string, error) {
	const script = `const chdb = require("chdb"); console.log(chdb.query("SELECT version()", "TSV").trim() + ", in chdb " + chdb.version().chdb)`
	printed, err := exec.CommandContext(ctx, c.Program, "-e", script).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s cannot run chdb; put its node_modules on NODE_PATH: %w\n%.500s", c.Program, err, printed)
	}
	return string(bytes.TrimSpace(printed)), nil
}

func (c *chdb) Open(ctx context.Context) error {
	if err := c.start(exec.CommandContext(ctx, c.Program, "-e", chdbBridge, c.dataDir())); err != nil {
		return err
	}
	c.replies = json.NewDecoder(c.output)
	_, _, err := c.execute("SELECT 1")
	return err
}

// Load lets ClickHouse read the file and cut it into batches of its own, which is faster than any that a client sends.
// The clock stops when the insert returns, with nothing synced. Each table is then merged into one part.
func (c *chdb) Load(ctx context.Context, dataset workload.Dataset) (time.Duration, error) {
	if err := c.erase(); err != nil {
		return 0, err
	}
	if err := c.Open(ctx); err != nil {
		return 0, err
	}
	if err := c.executeAll(c.layout.definitions()); err != nil {
		return 0, err
	}
	started := time.Now()
	path := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(dataset.Path)
	if _, _, err := c.execute("INSERT INTO access FROM INFILE '" + path + "' FORMAT JSONEachRow"); err != nil {
		return 0, err
	}
	elapsed := time.Since(started)
	if err := c.executeAll(c.layout.merges()); err != nil {
		return 0, err
	}
	size, _, err := c.ask(workload.Query{}, "SELECT sum(bytes_on_disk) AS value FROM system.parts WHERE active AND database = currentDatabase()")
	if c.activeBytes = int64(size.Sum()); err != nil {
		return 0, err
	}
	return elapsed, c.Close()
}

func (c *chdb) DiskBytes() (int64, error) { return c.activeBytes, nil }

func (c *chdb) Forms(query workload.Query) (forms []Form) {
	tolerance := answer.Exact(query.Kind)
	switch query.Kind {
	case workload.Quantile:
		// It does not interpolate, so in a long tail of few rows a value can be far from the exact one.
		tolerance = answer.Tolerance{Error: 0.15, OfMedian: true}
	case workload.Distinct:
		tolerance.Error = 0.05
	}
	for _, written := range c.layout.statements(query) {
		forms = append(forms, Form{Name: written.name, Tolerance: tolerance, Grain: written.grain,
			Ask: func(_ context.Context, times workload.Range) (answer.Answer, time.Duration, error) {
				return c.ask(query, written.over(times))
			}})
	}
	return forms
}

func (c *chdb) ask(query workload.Query, statement string) (answer.Answer, time.Duration, error) {
	rows, elapsed, err := c.execute(statement)
	if err != nil {
		return answer.Answer{}, 0, err
	}
	parsed, err := answer.FromLines(query, []byte(rows))
	return parsed, elapsed, err
}

func (c *chdb) executeAll(statements []string) error {
	for _, statement := range statements {
		if _, _, err := c.execute(statement); err != nil {
			return err
		}
	}
	return nil
}

func (c *chdb) execute(statement string) (rows string, elapsed time.Duration, err error) {
	if err := json.NewEncoder(c.input).Encode(statement); err != nil {
		return "", 0, err
	}
	var reply chdbReply
	if err := c.replies.Decode(&reply); err != nil {
		return "", 0, errors.Join(errors.New("chdb stopped answering"), err)
	} else if reply.Error != "" {
		return "", 0, fmt.Errorf("%s: %s", statement, reply.Error)
	}
	return reply.Rows, time.Duration(reply.Seconds * float64(time.Second)), nil
}
