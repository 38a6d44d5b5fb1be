package session

import (
	"github.com/weirdb/weir/internal/query/sql"
	"github.com/weirdb/weir/internal/query/sql/types"
)

func (x *execution) createSubscription(*sql.CreateSubscription) error {
	return types.Errorf(types.FeatureNotSupported, "CREATE SUBSCRIPTION is not supported yet")
}

func (x *execution) dropSubscription(*sql.DropSubscription) error {
	return types.Errorf(types.FeatureNotSupported, "DROP SUBSCRIPTION is not supported yet")
}
