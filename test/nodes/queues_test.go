package nodes

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/bellows-autoscaler/bellows/test/sandbox"
	"github.com/bellows-autoscaler/bellows/test/servers"
)

const (
	workerImage = "local.test/queue-worker:1"
	jobCount    = 2000
	// outage is longer than the examples' scale-down window and their sleep.after.
	outage = 20 * time.Second
)

// broker is a real server on the node, outside any pod, since no image of one can be pulled.
type broker struct {
	// url is the worker's.
	url   string
	stop  func()
	start func(context.Context) error
	// takeFinished removes and returns the jobs that the workers have finished.
	takeFinished func(context.Context) ([]string, error)
}

// This test does not share its cluster with the others, whose load would be all that it measures.
func TestAWorkerWakesDrainsItsQueueThroughAnOutageAndSleeps(t *testing.T) {
	e := newEnv(t, "workers")
	supervisor := sandbox.SupervisorFor(t)
	_, err := run(e.Context(), "", "cluster/image", workerImage, filepath.Join(builds, "queue-worker"))
	e.check(err)

	const redisPassword = "redis-password"
	redis, err := servers.StartRedis(e.Context(), supervisor,
		servers.RedisOptions{Host: nodeAddress, Password: redisPassword})
	e.check(err)
	rabbit, err := servers.StartRabbitMQ(e.Context(), supervisor, servers.RabbitMQOptions{Host: nodeAddress})
	e.check(err)
	e.kubectl("create secret generic redis --from-literal=password=%s -n %s", redisPassword, e.system)
	e.kubectl("create secret generic rabbitmq --from-literal=url=%s -n %s", rabbit.URL("/"), e.system)
	e.install("connections[0].name=cache", "connections[0].namespaces={workers}",
		"connections[0].redis.address="+redis.Address, "connections[0].redis.passwordFile=../secrets/redis/password",
		"connections[1].name=broker", "connections[1].namespaces={workers}",
		"connections[1].rabbitmq.urlFile=../secrets/rabbitmq/url")

	e.inParallel("redis", func(e env) {
		drainThroughAnOutage(e, "redis", broker{
			url: "redis://:" + redisPassword + "@" + redis.Address, stop: func() { redis.Stop() }, start: redis.Start,
			takeFinished: func(ctx context.Context) ([]string, error) {
				finished, err := redis.Client.LRange(ctx, "jobs.done", 0, -1).Result()
				if err != nil {
					return nil, err
				}
				return finished, redis.Client.LTrim(ctx, "jobs.done", int64(len(finished)), -1).Err()
			},
		})
	})
	e.inParallel("rabbitmq", func(e env) {
		// A queue that is missing is a failure, which would keep the worker awake.
		_, err := rabbit.API(e.Context(), "PUT", "queues/%2F/jobs", `{"durable": true}`)
		e.check(err)
		drainThroughAnOutage(e, "rabbitmq", broker{
			url: rabbit.URL("/"), stop: func() { rabbit.Stop() }, start: rabbit.Start,
			takeFinished: func(context.Context) ([]string, error) { return takeAll(rabbit.URL("/"), "jobs.done") },
		})
	})
}

func takeAll(url, queue string) (bodies []string, err error) {
	conn, err := amqp.Dial(url)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	channel, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	for {
		message, found, err := channel.Get(queue, true)
		if err != nil || !found {
			return bodies, err
		}
		bodies = append(bodies, string(message.Body))
	}
}

// deployAtZero applies an example's worker with no replicas, and then its Autoscaler.
func (e env) deployAtZero(example, brokerURL string) workload {
	manifests, err := os.ReadFile("../../examples/queue-worker/" + example + ".yaml")
	e.check(err)
	deployment, autoscaler, _ := strings.Cut(string(manifests), "---\n")
	deployment = strings.NewReplacer("queue-worker:1", workerImage, "\nspec:\n", "\nspec:\n  replicas: 0\n").
		Replace(deployment)
	e.kubectl("create secret generic %s --from-literal=url=%s", example, brokerURL)
	e.apply(deployment)
	w := e.follow(example + "-worker")
	e.apply(autoscaler)
	return w
}

func drainThroughAnOutage(e env, example string, b broker) {
	leader := e.leader("")
	w := e.deployAtZero(example, b.url)
	w.waitForCondition(autoscalingv2.ScaledToZero)
	w.waitFor("explain to say so", func() error { return containsAll(w.bellows("explain", w.name), "Asleep: jobs") })
	finished := map[string]bool{}
	waitForJobs := func(want int) {
		w.waitFor(fmt.Sprint(want, " finished jobs"), func() error {
			jobs, err := b.takeFinished(w.Context())
			for _, job := range jobs {
				finished[job] = true
			}
			if err == nil && len(finished) < want {
				return fmt.Errorf("%d are finished", len(finished))
			}
			return err
		})
	}

	publish := exec.CommandContext(w.Context(), filepath.Join(builds, "queue-worker"),
		fmt.Sprint("--publish=", jobCount))
	publish.Env = []string{"BROKER_URL=" + b.url}
	published := time.Now()
	if out, err := publish.CombinedOutput(); err != nil {
		w.Fatalf("publish: %v: %s", err, out)
	}
	w.waitForPods(5)
	w.Logf("MEASURED %s: from the publisher's start to the wake, at a period of 2s: %.2fs",
		example, w.reaction(published).Seconds())
	waitForJobs(jobCount / 10)

	b.stop()
	stopped := time.Now()
	if len(finished) > jobCount*3/4 {
		w.Fatalf("%d jobs were finished before the broker stopped, which leaves too few to resume with", len(finished))
	}
	w.waitFor("the status to name the cause", func() error {
		if m := w.status(w.name).Decisions[0].Metrics[0]; m.FailedStep != "Connection" {
			return fmt.Errorf("the metric's decision is %+v", m)
		}
		return containsAll(w.bellows("explain", w.name), "check that the server is running")
	})
	w.Logf("bellows explain %s\n%s", w.name, w.bellows("explain", w.name))
	time.Sleep(outage)
	w.expectCounts(stopped, 5)

	w.check(b.start(w.Context()))
	waitForJobs(jobCount)
	w.waitForPods(0)
	w.waitForCondition(autoscalingv2.ScaledToZero)
	counts := w.counts(time.Time{})
	w.Logf("MEASURED %s: %d of %d jobs finished, with the counts %v", example, len(finished), jobCount, counts)
	if slices.Contains(counts[1:len(counts)-1], 0) {
		w.Errorf("the worker slept before it had finished: %v", counts)
	}
	pods := w.pods(w.system, "app.kubernetes.io/component=controller")
	if i := slices.IndexFunc(pods, named(leader)); i < 0 || pods[i].Status.ContainerStatuses[0].RestartCount > 0 {
		w.Errorf("the leader %s has restarted", leader)
	}
}
