module github.com/weirdb/weir/bench

go 1.26.0

require github.com/klauspost/compress v1.21.0
