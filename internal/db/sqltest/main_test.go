package sqltest

import (
	"flag"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"testing"

	"github.com/weirdb/weir/internal/warehouse/warehousetest"
)

func TestMain(m *testing.M) {
	// Many of these tests mostly wait, for a timeout or another program, and would leave a core idle. -parallel overrides this.
	if err := flag.Set("test.parallel", strconv.Itoa(runtime.GOMAXPROCS(0)+3)); err != nil {
		panic(err)
	}
	// Thousands of small databases come and go, with a live heap so small that the collector would hardly rest.
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(1 << 30)
	code := m.Run()
	warehousetest.Shards.Stop()
	os.Exit(code)
}
