module github.com/weirdb/weir/bench

go 1.26.0
