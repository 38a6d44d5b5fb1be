//go:build unix

package pgtest

import (
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestTheServerTakesSettings(t *testing.T) {
	conn, err := pgx.Connect(t.Context(), Start(t, "wal_level=logical"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	var level string
	if err := conn.QueryRow(t.Context(), "SHOW wal_level").Scan(&level); err != nil || level != "logical" {
		t.Fatalf("wal_level is %q: %v", level, err)
	}
}
