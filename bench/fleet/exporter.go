package fleet

import (
	"fmt"
	"math"
	"strings"
)

// The series of a virtual machine with two processors, two disks, three file systems
// and two interfaces, in the units and with the rounding that node_exporter has.

var processors = []string{"0", "1"}

// zeros exports series that stay at 0 on a healthy host, such as errors.
func (h *host) zeros(format, names string, labels ...string) {
	for name := range strings.FieldsSeq(names) {
		h.add(fmt.Sprintf(format, name), constant(0), labels...)
	}
}

func (h *host) exportCPU() {
	const ticks = 100 // a second
	for _, cpu := range processors {
		var busy, typical float64
		for _, mode := range []struct {
			name  string
			share float64
		}{{"user", 0.15}, {"system", 0.04}, {"iowait", 0.005}, {"softirq", 0.004}, {"steal", 0.001}, {"nice", 0.0001}, {"irq", 0}} {
			rate := ticks * mode.share * min(h.size, 2.5)
			typical += rate
			h.add("node_cpu_seconds_total", over(ticks, h.total(rate, func() float64 {
				used := min(rate*seconds*h.activity*h.noise(0.15), ticks*seconds-busy)
				busy += used
				return used
			})), "cpu", cpu, "mode", mode.name)
		}
		// The kernel's accounts miss a few ticks.
		h.add("node_cpu_seconds_total", over(ticks, h.total(ticks-typical, func() (idle float64) {
			idle, busy = max(0, ticks*seconds-busy-5*h.random.Float64()), 0
			return idle
		})), "cpu", cpu, "mode", "idle")
		for _, mode := range []string{"user", "nice"} {
			h.zeros("%s", "node_cpu_guest_seconds_total", "cpu", cpu, "mode", mode)
		}
		for _, kind := range []struct {
			name string
			rate float64
		}{{"HI", 0}, {"TIMER", 40}, {"NET_TX", 0.05}, {"NET_RX", 400}, {"BLOCK", 15}, {"IRQ_POLL", 0}, {"TASKLET", 2}, {"SCHED", 120}, {"HRTIMER", 0.01}, {"RCU", 90}} {
			h.add(PanelMetric, h.counter(kind.rate, 0.2), "cpu", cpu, "type", kind.name)
		}
		h.add("node_schedstat_running_seconds_total", over(1e9, h.counter(2e8, 0.15)), "cpu", cpu)
		h.add("node_schedstat_waiting_seconds_total", over(1e9, h.counter(2e7, 0.3)), "cpu", cpu)
		h.add("node_softnet_processed_total", h.counter(500, 0.2), "cpu", cpu)
		h.zeros("%s", "node_softnet_dropped_total", "cpu", cpu)
	}
	for _, minutes := range []float64{1, 5, 15} {
		load, kept := 0.5*h.size, math.Exp(-seconds/(60*minutes))
		h.add(fmt.Sprint("node_load", minutes), func() float64 {
			load = kept*load + (1-kept)*0.5*h.size*h.activity*h.noise(0.5)
			return math.Round(100*load) / 100
		})
	}
}

func (h *host) exportKernel() {
	h.add("node_boot_time_seconds", func() float64 { return h.boot })
	h.add("node_time_seconds", func() float64 { return float64(h.now)/1000 + 0.004*h.noise(0.5) })
	h.add("node_timex_offset_seconds", func() float64 { return math.Round(2e5*h.random.NormFloat64()) / 1e9 })
	h.add("node_timex_frequency_adjustment_ratio", over(65536e6, h.gauge(8e5, 0.002, 0, 0.1)))
	h.add("node_timex_sync_status", constant(1))
	h.add("node_context_switches_total", h.counter(4000, 0.1))
	h.add("node_intr_total", h.counter(2200, 0.1))
	h.add("node_forks_total", h.counter(3, 0.5))
	h.add("node_procs_running", h.gauge(2, 0, 0.5, 1))
	h.add("node_procs_blocked", h.gauge(0.2, 0, 0.6, 1))
	h.add("node_filefd_allocated", times(32, h.gauge(70, 0.003, 0.01, 0.5)))
	h.add("node_filefd_maximum", constant(math.MaxInt64))
	h.add("node_entropy_available_bits", constant(256))
	h.add("node_vmstat_pgfault", h.counter(1500, 0.4))
	h.add("node_vmstat_pgmajfault", h.rare(0.05))
	h.add("node_vmstat_pgpgout", times(4, h.counter(60, 0.5)))
	h.zeros("node_vmstat_%s", "oom_kill pswpin pswpout")
	h.add("node_pressure_cpu_waiting_seconds_total", over(1e6, h.counter(15000, 0.3)))
	h.add("node_pressure_io_waiting_seconds_total", over(1e6, h.counter(3000, 0.7)))
	h.add("node_uname_info", constant(1), "machine", "x86_64", "nodename", h.name, "release", "6.1.0-28-amd64", "sysname", "Linux")
}

func (h *host) exportMemory() {
	pages := float64(int(1)<<(20+h.random.IntN(3)) - 40_000 - h.random.IntN(100))
	h.add("node_memory_MemTotal_bytes", constant(pages*page))
	h.add("node_memory_CommitLimit_bytes", constant(math.Floor(pages/2)*page))
	for _, m := range []struct {
		name                         string
		part, drift, sigma, changing float64
	}{
		{"MemFree", 0.1, 0.004, 0.01, 1}, {"MemAvailable", 0.45, 0.001, 0.002, 1}, {"Cached", 0.35, 0.0005, 0, 1},
		{"Buffers", 0.02, 0.0002, 0, 0.5}, {"Active", 0.3, 0.001, 0.001, 1}, {"Inactive", 0.3, 0.0005, 0.0005, 1},
		{"AnonPages", 0.3, 0.001, 0.003, 1}, {"Mapped", 0.04, 0.0005, 0.001, 0.6}, {"Shmem", 0.001, 0.001, 0, 0.02},
		{"Slab", 0.04, 0.0005, 0.0005, 1}, {"SReclaimable", 0.03, 0.0003, 0, 0.7}, {"Dirty", 0.0002, 0, 0.8, 1},
		{"KernelStack", 0.001, 0.002, 0.01, 0.8}, {"PageTables", 0.002, 0.002, 0.01, 0.9}, {"Committed_AS", 0.6, 0.001, 0.004, 1},
	} {
		h.add("node_memory_"+m.name+"_bytes", times(page, h.gauge(pages*m.part, m.drift, m.sigma, m.changing)))
	}
	h.zeros("node_memory_%s_bytes", "SwapTotal SwapFree SwapCached Writeback HardwareCorrupted")
}

func (h *host) exportStorage() {
	for i, device := range []string{"vda", "vdb"} {
		add := func(name string, next signal) { h.add("node_disk_"+name, next, "device", device) }
		reads, writes := 0.02+8*float64(i), 3+20*float64(i)
		add("reads_completed_total", h.counter(reads, 0.8))
		add("read_bytes_total", times(page, h.counter(8*reads, 0.9)))
		add("writes_completed_total", h.counter(writes, 0.4))
		add("written_bytes_total", times(page, h.counter(5*writes, 0.6)))
		// Milliseconds are multiplied by 0.001, which leaves some of them inexact.
		add("read_time_seconds_total", times(0.001, h.counter(0.6*reads, 0.9)))
		add("write_time_seconds_total", times(0.001, h.counter(1.2*writes, 0.6)))
		add("io_time_seconds_total", times(0.001, h.counter(0.8*writes, 0.4)))
		add("io_now", h.gauge(0.15, 0, 0.8, 1))
		add("discards_completed_total", constant(0))
		add("reads_merged_total", h.counter(0.1*reads, 0.9))
		add("writes_merged_total", h.counter(0.6*writes, 0.5))
		add("flush_requests_total", h.counter(0.1*writes, 0.3))
		add("io_time_weighted_seconds_total", times(0.001, h.counter(1.5*writes, 0.6)))
		add("info", constant(1))
	}
	for _, fs := range []struct {
		device, kind, mountpoint string
		blocks, changing         float64
	}{{"/dev/vda1", "ext4", "/", 10_243_410, 0.7}, {"/dev/vda15", "vfat", "/boot/efi", 31_678, 0}, {"/dev/vdb", "xfs", "/data", 131_008_000, 1}} {
		add := func(name string, next signal) {
			h.add("node_filesystem_"+name, next, "device", fs.device, "fstype", fs.kind, "mountpoint", fs.mountpoint)
		}
		add("size_bytes", constant(fs.blocks*page))
		available, latest := h.gauge(0.35*fs.blocks, 0.00002, 0, fs.changing), 0.0
		add("avail_bytes", func() float64 { latest = available(); return latest * page })
		add("free_bytes", func() float64 { return (latest + math.Floor(fs.blocks/20)) * page })
		add("files", constant(math.Floor(fs.blocks/4)))
		add("files_free", h.gauge(fs.blocks/12, 0.000005, 0, fs.changing/4))
		add("readonly", constant(0))
		add("device_error", constant(0))
	}
}

func (h *host) exportNetwork() {
	for _, nic := range []struct {
		device       string
		packets, mtu float64
	}{{"eth0", 600, 1500}, {"lo", 20, 65536}} {
		for _, direction := range []string{"receive", "transmit"} {
			prefix := "node_network_" + direction
			h.add(prefix+"_bytes_total", h.counter(700*nic.packets, 0.3), "device", nic.device)
			h.add(prefix+"_packets_total", h.counter(nic.packets, 0.2), "device", nic.device)
			h.add(prefix+"_drop_total", h.rare(nic.packets/100_000), "device", nic.device)
			h.zeros(prefix+"_%s_total", "errs", "device", nic.device)
		}
		h.add("node_network_mtu_bytes", constant(nic.mtu), "device", nic.device)
		h.add("node_network_carrier", constant(1), "device", nic.device)
	}
	h.add("node_netstat_Tcp_InSegs", h.counter(550, 0.2))
	h.add("node_netstat_Tcp_OutSegs", h.counter(600, 0.2))
	h.add("node_netstat_Tcp_RetransSegs", h.rare(0.4))
	h.add("node_netstat_Tcp_PassiveOpens", h.counter(5, 0.3))
	h.add("node_netstat_Tcp_CurrEstab", h.gauge(120, 0.01, 0.05, 1))
	h.add("node_netstat_Udp_InDatagrams", h.counter(2, 0.4))
	h.add("node_netstat_Udp_OutDatagrams", h.counter(2, 0.4))
	h.add("node_netstat_Tcp_ActiveOpens", h.counter(1, 0.3))
	h.add("node_netstat_IpExt_InOctets", h.counter(420_000, 0.3))
	h.add("node_netstat_IpExt_OutOctets", h.counter(420_000, 0.3))
	h.add("node_sockstat_sockets_used", h.gauge(350, 0.005, 0.02, 1))
	h.zeros("node_netstat_%s", "Tcp_InErrs Udp_InErrors Udp_RcvbufErrors TcpExt_ListenDrops TcpExt_SyncookiesSent")
	h.add("node_sockstat_TCP_tw", h.gauge(200, 0.01, 0.15, 1))
	h.add("node_nf_conntrack_entries", h.gauge(900, 0.01, 0.05, 1))
	h.add("node_nf_conntrack_entries_limit", constant(262144))
}

// exportItself adds what the exporter and the scraper say about the scrape.
func (h *host) exportItself() {
	for _, collector := range []string{"cpu", "diskstats", "filesystem", "meminfo", "netdev"} {
		h.add("node_scrape_collector_duration_seconds", over(1e9, h.gauge(400_000, 0, 0.4, 1)), "collector", collector)
		h.add("node_scrape_collector_success", constant(1), "collector", collector)
	}
	h.add("process_cpu_seconds_total", over(100, h.counter(0.1, 0.2)))
	h.add("process_resident_memory_bytes", times(page, h.gauge(5000, 0.001, 0.01, 0.7)))
	h.add("go_memstats_alloc_bytes", times(8, h.gauge(350_000, 0, 0.2, 1)))
	h.add("go_memstats_gc_cpu_fraction", func() float64 { return 3e-5 * h.noise(0.001) })
	h.add("scrape_duration_seconds", over(1e9, h.gauge(2e7, 0, 0.25, 1)))
	h.add("scrape_samples_scraped", constant(SeriesPerHost-3))
	h.add("up", constant(1))
}
