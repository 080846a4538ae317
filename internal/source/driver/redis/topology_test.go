package redis

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/source/sourcetest"
	"github.com/bellows-autoscaler/bellows/test/servers"
)

// elsewhere is a second address on loopback, for a server that is not behind a tenant's Service.
const elsewhere = "127.0.0.2"

// expectOnlyOwnPods reads two jobs through a tenant's Service, whose server points to another one elsewhere.
func expectOnlyOwnPods(t *testing.T, server *servers.Redis, service v1alpha1.RedisService, secret map[string]string) {
	t.Helper()
	reference, env := sourcetest.BehindService(t, server.Address, secret)
	service.ServiceReference = *reference
	dialled := sourcetest.WatchDials(&env)
	driver := New()
	sourcetest.Connect(t, driver, "redis: {address: unused}", nil)
	opened := sourcetest.Open(t, driver, env)
	spec := v1alpha1.MetricSpec{From: &v1alpha1.MetricSource{
		Redis: &v1alpha1.RedisSource{Service: &service, Keys: []string{"jobs"}},
	}}

	sourcetest.AddPod(t, env, "other", elsewhere)
	sourcetest.ExpectFailure(t, opened.ReadExternal(t, spec), decide.StepGrant, "not a pod of this namespace")
	if dialled(elsewhere) {
		t.Error("a pod of another namespace was dialled")
	}
	sourcetest.AddPod(t, env, sourcetest.Namespace, elsewhere)
	awaitTotal(t, opened, spec, 2)
}

func TestSentinels(t *testing.T) {
	t.Parallel()
	master := start(t, servers.RedisOptions{
		Host:     elsewhere,
		Password: sourcetest.Secret,
		Config:   []string{"repl-diskless-sync-delay 0"},
	})
	do(t, master, "rpush jobs a b")
	replica := start(t, servers.RedisOptions{Password: sourcetest.Secret, Config: []string{
		fmt.Sprint("replicaof ", master.Host, " ", master.Port),
		"masterauth " + sourcetest.Secret,
		"replica-announce-ip 127.0.0.1",
	}})
	eventually(t, "the replica has the list", func() bool {
		return replica.Client.LLen(t.Context(), "jobs").Val() == 2
	})
	startSentinel := func(config ...string) *servers.Redis {
		return start(t, servers.RedisOptions{Sentinel: true, Password: "other", Config: config})
	}
	ignorant := startSentinel()
	sentinel := startSentinel(
		fmt.Sprint("sentinel monitor main ", master.Host, " ", master.Port, " 1"),
		"sentinel auth-pass main "+sourcetest.Secret,
		"user least on >other +sentinel|get-master-addr-by-name")

	files := map[string]string{"password": sourcetest.Secret, "other": "other"}
	read := func(server *servers.Redis, settings string) decide.Reading {
		return connect(t, "address: "+server.Address+", "+settings, files).ReadExternal(t, keys("jobs"))
	}
	const passwords = "passwordFile: password, sentinel: {master: main, passwordFile: other}"
	const least = "passwordFile: password, sentinel: {master: main, user: least, passwordFile: other}"
	expectTotal(t, read(sentinel, least), 2)
	sourcetest.ExpectFailure(t, read(sentinel, "passwordFile: password, sentinel: {master: main}"),
		decide.StepLogin, "the Sentinel refuses")
	sourcetest.ExpectFailure(t, read(sentinel, "passwordFile: other, sentinel: {master: main, passwordFile: other}"),
		decide.StepLogin, "the server refuses")
	sourcetest.ExpectFailure(t, read(ignorant, passwords), decide.StepNameLookup, "no master of that name")
	sourcetest.ExpectFailure(t, read(sentinel, "passwordFile: other"), decide.StepQueue, "if it is a Sentinel")
	sourcetest.ExpectFailure(t, read(master, "sentinel: {master: main, passwordFile: password}"),
		decide.StepConnection, "not a Sentinel")

	expectOnlyOwnPods(t, sentinel, v1alpha1.RedisService{SentinelMaster: "main"},
		map[string]string{"password": sourcetest.Secret, "sentinel-password": "other"})

	driver := connect(t, fmt.Sprintf("addresses: [%q, %q], %s", ignorant.Address, sentinel.Address, passwords), files)
	expectTotal(t, driver.ReadExternal(t, keys("jobs")), 2)
	do(t, master, "sadd retyped a")
	expectTotal(t, driver.ReadExternal(t, keys("retyped")), 1)
	do(t, master, "del retyped")
	do(t, master, "rpush retyped a b")
	expectTotal(t, driver.ReadExternal(t, keys("retyped")), 2)

	// The old master stays up with its two jobs, as one does that is cut off. The Sentinel cannot demote it.
	do(t, master, "acl setuser default -replicaof -slaveof")
	eventually(t, "the failover starts", func() bool {
		return sentinel.Client.Do(t.Context(), "sentinel", "failover", "main").Err() == nil
	})
	eventually(t, "the replica takes writes", func() bool {
		return replica.Client.RPush(t.Context(), "jobs", "c").Err() == nil
	})
	awaitTotal(t, driver, keys("jobs"), 3)
	if length := do(t, master, "llen jobs"); length != "2" {
		t.Errorf("the old master has %s jobs, so the test does not show that it is left", length)
	}
}

func TestCluster(t *testing.T) {
	t.Parallel()
	startNode := func(host string) (node *servers.Redis, id string) {
		node = start(t, servers.RedisOptions{Host: host, Cluster: true, Password: sourcetest.Secret, Config: []string{
			"cluster-announce-ip " + host,
			"cluster-allow-replica-migration no",
			"user least on >" + sourcetest.Secret + " +asking " + leastRights,
		}})
		return node, do(t, node, "cluster myid")
	}
	near, nearID := startNode("127.0.0.1")
	far, farID := startNode(elsewhere)
	settings := "user: least, cluster: true, " + withPassword(near)
	sourcetest.ExpectFailure(t, connect(t, settings, nil).ReadExternal(t, keys("jobs")),
		decide.StepQueue, "Cluster is down")

	// One slot is far. It has jobs, and any key with the tag {jobs}.
	var slot int
	if _, err := fmt.Sscan(do(t, near, "cluster keyslot jobs"), &slot); err != nil {
		t.Fatal(err)
	}
	do(t, far, fmt.Sprint("cluster addslots ", slot), "cluster set-config-epoch 1")
	do(t, near, fmt.Sprint("cluster addslotsrange 0 ", slot-1, " ", slot+1, " 16383"), "cluster set-config-epoch 2",
		fmt.Sprint("cluster meet ", far.Host, " ", far.Port, " ", far.BusPort))
	eventually(t, "the Cluster is up", func() bool {
		return strings.Count(do(t, near, "cluster info")+do(t, far, "cluster info"), "cluster_state:ok") == 2
	})
	do(t, near, "rpush jobs-near a")
	do(t, far, "rpush jobs a b", "xadd jobs{jobs} * a 1", "xgroup create jobs{jobs} workers 0")

	driver := connect(t, settings, nil)
	both := keys("jobs", "jobs-near")
	expectTotal(t, driver.ReadExternal(t, both), 3)
	expectTotal(t, driver.ReadExternal(t, stream("jobs{jobs}", "workers")), 1)
	do(t, near, "config resetstat")
	expectTotal(t, driver.ReadExternal(t, both), 3)
	if errors := do(t, near, "info errorstats"); strings.Contains(errors, "MOVED") {
		t.Errorf("a key's node is not remembered: %s", errors)
	}
	sourcetest.ExpectFailure(t, connect(t, withPassword(near), nil).ReadExternal(t, both),
		decide.StepQueue, "set cluster to true")

	expectOnlyOwnPods(t, near, v1alpha1.RedisService{Cluster: true},
		map[string]string{"username": "least", "password": sourcetest.Secret})

	// The slot moves, one key at a time.
	migrate := func(key string) string {
		return fmt.Sprint("migrate ", near.Host, " ", near.Port, " ", key, " 0 60000 auth ", sourcetest.Secret)
	}
	do(t, near, fmt.Sprint("cluster setslot ", slot, " importing ", farID))
	do(t, far, fmt.Sprint("cluster setslot ", slot, " migrating ", nearID), migrate("jobs"))
	expectTotal(t, driver.ReadExternal(t, both), 3)
	do(t, far, migrate("jobs{jobs}"))
	do(t, near, fmt.Sprint("cluster setslot ", slot, " node ", nearID))
	// The node that the driver remembers goes before it can redirect.
	far.Kill()
	expectTotal(t, driver.ReadExternal(t, both), 3)
}
