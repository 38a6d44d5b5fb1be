package dql

import "github.com/weirdb/weir/internal/query/dql/syntax"

func (c *compiler) show(s *syntax.Show) *Query {
	c.unsupported(s.Call.Func, "SHOW functions")
	return nil
}
