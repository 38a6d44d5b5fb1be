package plan

import "testing"

func TestWalkEntersASharedNodeOnce(t *testing.T) {
	const levels = 10
	var root Node = &Values{}
	for range levels {
		shared := &Shared{Input: root}
		root = &Union{Of: []Node{shared, shared}}
	}
	visits := 0
	if Walk(root, func(Node) { visits++ }); visits != 2*levels+1 {
		t.Errorf("%d visits to %d nodes", visits, 2*levels+1)
	}
}
