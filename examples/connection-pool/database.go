package main

import (
	"context"
	"database/sql/driver"
	"errors"
	"time"
)

// slowDatabase stands in for a server, so that the example needs none. It is its
// own driver, connector and connection, and each statement merely takes time.
type slowDatabase struct{ latency time.Duration }

func (d slowDatabase) ExecContext(ctx context.Context, _ string, _ []driver.NamedValue) (driver.Result, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(d.latency):
		return driver.RowsAffected(1), nil
	}
}

func (d slowDatabase) Driver() driver.Driver                        { return d }
func (d slowDatabase) Open(string) (driver.Conn, error)             { return d, nil }
func (d slowDatabase) Connect(context.Context) (driver.Conn, error) { return d, nil }
func (slowDatabase) Prepare(string) (driver.Stmt, error)            { return nil, errors.ErrUnsupported }
func (slowDatabase) Begin() (driver.Tx, error)                      { return nil, errors.ErrUnsupported }
func (slowDatabase) Close() error                                   { return nil }
