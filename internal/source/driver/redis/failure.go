package redis

import (
	"errors"

	goredis "github.com/redis/go-redis/v9"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/source"
	"github.com/bellows-autoscaler/bellows/internal/source/connection"
)

var (
	errNotRedis = source.Fail(decide.StepConnection,
		"the server does not answer as Redis does: check the port, and whether the server expects TLS")
	errNoPermission = source.Fail(decide.StepQueue,
		"the login may not run a command or read a key: give it the rights in docs/reference/sources/redis.md")
	errNoStream = source.Fail(decide.StepQueue, "there is no such stream: check its name and the database, or "+
		"create it with XGROUP CREATE and MKSTREAM, which a worker cannot do while it sleeps")
	errWrongType = source.Fail(decide.StepQueue, "the key is of another type: "+
		"use from.redisStream for a stream, and from.redis for a list, a set, a sorted set or a hash")
	errInCluster = source.Fail(decide.StepQueue, "the server is a node of a Cluster: set cluster to true")
	errNotReady  = source.Fail(decide.StepQueue,
		"the server is loading, busy or cut off from its master: check it if this lasts")
)

// refusals gives the failure for each error of a server, by the way in which that starts.
var refusals = []struct {
	prefix  string
	failure error
}{
	{"WRONGPASS", connection.ErrLoginRefused},
	{"invalid password", connection.ErrLoginRefused},
	{"NOAUTH", source.Fail(decide.StepLogin, "the server needs a login: give a password")},
	{"DENIED", source.Fail(decide.StepLogin, "the server is in protected mode: give it a password, and use that")},
	{"DB index", source.Fail(decide.StepLogin, "the server has no such database: use a lower number")},
	{"SELECT is not allowed", source.Fail(decide.StepLogin, "%v", errClusterDatabase)},
	{"max number of clients", source.Fail(decide.StepConnection, "the server has too many clients: raise maxclients")},
	{"NOPERM", errNoPermission},
	{"no such key", errNoStream},
	{"WRONGTYPE", errWrongType},
	{"MOVED", errInCluster},
	{"ASK", errInCluster},
	{"CLUSTERDOWN", source.Fail(decide.StepQueue, "the Cluster is down: check that each slot has a master")},
	{"LOADING", errNotReady},
	{"BUSY", errNotReady},
	{"MASTERDOWN", errNotReady},
	{"unknown command", source.Fail(decide.StepQueue, "the server lacks a command that is needed: "+
		"if it is a Sentinel, name its master; otherwise see the commands in docs/reference/sources/redis.md")},
}

// explain puts a server's error into Bellows's own words. It leaves a failure of the network as it is.
func explain(err error) error {
	if _, isReply := errors.AsType[goredis.Error](err); !isReply {
		return err
	}
	for _, refusal := range refusals {
		if goredis.HasErrorPrefix(err, refusal.prefix) {
			return refusal.failure
		}
	}
	return source.Fail(decide.StepQueue, "the server refuses a command: check its log, and INFO errorstats")
}

// explainSentinel is explain for the question of where the master is.
func explainSentinel(err error) error {
	failure := explain(err)
	switch {
	case errors.Is(err, goredis.Nil):
		return source.Fail(decide.StepNameLookup, "the Sentinels watch no master of that name: check the name")
	case goredis.HasErrorPrefix(err, "unknown command"):
		return source.Fail(decide.StepConnection, "the server is not a Sentinel: use the Sentinels' port, often %s",
			defaultSentinelPort)
	case source.FailedStep(failure) == decide.StepLogin, errors.Is(failure, errNoPermission):
		return source.Fail(decide.StepLogin, "the Sentinel refuses the login, which is separate from the master's: "+
			"check sentinel.passwordFile, or for a Service the key %s of its Secret", sentinelPasswordKey)
	}
	return failure
}
