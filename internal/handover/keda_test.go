package handover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/client"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/scaledobject"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/status"
	"github.com/bellows-autoscaler/bellows/internal/kube/kubetest"
	"github.com/bellows-autoscaler/bellows/internal/scaletozero/sleep"
	"github.com/bellows-autoscaler/bellows/test/kedatest"
)

var jobs = autoscaler.Key{Kind: autoscaler.KindScaledObject, Namespace: namespace, Name: "jobs"}

// withSleepingReplacement runs a test once Bellows has taken the idle worker jobs over from KEDA.
func withSleepingReplacement(t *testing.T, test func(f *fixture, stopKEDA func())) {
	t.Helper()
	withFixture(t, func(f *fixture) {
		f.server.Install(kedatest.Kind)
		f.server.Put(kedatest.ScaledObject(namespace, "jobs", "redis.data:6379"))
		f.setReplicas("jobs", 0)
		replacement, err := f.client.ConvertScaledObject(f.Context(), jobs, v1alpha1.StrategyGuarded)
		f.must(err)
		a := replacement.Autoscaler
		result := &status.Result{Time: time.Now(), Target: "Deployment/jobs"}
		a.Status = *status.WithSleepRecorded(&status.Status{}, result)
		f.server.Put(a)
		f.must(f.client.SaveSleepRecord(f.Context(), sleep.FromStatus(f.autoscaler("jobs"), deploymentRef("jobs"))))
		f.must(f.client.Pause(f.Context(), jobs))

		operator := &kedatest.Operator{
			Cluster: f.server.Cluster, Namespace: namespace, Read: func(string) int { return 0 },
		}
		ctx, stop := context.WithCancel(f.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		running.Go(func() {
			// A test may make requests fail, and the next pass makes up for that.
			wait.UntilWithContext(ctx, func(ctx context.Context) { _, _ = operator.Sync(ctx) }, time.Second)
		})
		f.advance(time.Second / 2)
		f.server.ClearRequests()
		test(f, stop)
	})
}

func (f *fixture) expectPaused(want bool) {
	f.Helper()
	o, err := scaledobject.Get(f.Context(), f.server.Cluster, namespace, "jobs")
	f.must(err)
	if o.PausedByBellows != want || o.Recorded != want || o.PausedByOthers {
		f.Fatalf("the ScaledObject is %+v, want paused: %t", o.State, want)
	}
}

func (f *fixture) expectLeftToKEDA() {
	f.Helper()
	f.expectPaused(false)
	if writes := f.server.Requests(kubetest.Match{Verb: "write", Subresource: "scale", Name: "jobs"}); len(writes) > 0 {
		f.Errorf("Bellows wrote a count beside KEDA: %v", writes)
	}
	if slices.ContainsFunc(f.records(), func(r *sleep.Record) bool { return r.Name == "jobs" }) {
		f.Error("the sleep is still recorded")
	}
}

func TestAReleaseToKEDACanBeCutOffAtAnyWrite(t *testing.T) {
	for writes := range int32(4) {
		t.Run(fmt.Sprint("after ", writes), func(t *testing.T) {
			withSleepingReplacement(t, func(f *fixture, _ func()) {
				ctx, kill := context.WithCancel(f.Context())
				defer kill()
				var count atomic.Int32
				anyWrite := kubetest.Match{Verb: "write"}
				stop := f.server.Intercept(anyWrite, func(_ context.Context, r kubetest.Request) error {
					byKEDA := r.Resource == "horizontalpodautoscalers" ||
						r.Resource == "scaledobjects" && r.Subresource == "status"
					if !byKEDA && count.Add(1) > writes {
						kill()
						return kubetest.ErrUnreachable
					}
					return nil
				})
				if f.client.ReleaseAll(ctx, namespace, f.report) == nil {
					f.Error("it ended before it was cut off")
				}
				stop()
				f.must(f.client.ReleaseAll(f.Context(), namespace, f.report))
				f.expectLeftToKEDA()
				if f.autoscaler("jobs") != nil {
					f.Error("the Autoscaler is still there")
				}
			})
		})
	}
}

func TestAReleaseToKEDAKeepsAnAutoscalersOwnSettings(t *testing.T) {
	withSleepingReplacement(t, func(f *fixture, _ func()) {
		kubetest.Edit(f.server, namespace, "jobs", func(a *v1alpha1.Autoscaler) { a.Spec.MaxReplicas = 7 })
		f.must(f.client.ReleaseAll(f.Context(), namespace, f.report))
		f.expectLeftToKEDA()
		if a := f.autoscaler("jobs"); !a.Spec.DryRun || len(a.Annotations) > 0 || status.Asleep(&a.Status) {
			f.Errorf("the Autoscaler is %+v", a)
		}
	})
}

func TestAReleaseWakesTheWorkloadIfKEDAWillNot(t *testing.T) {
	t.Run("because its operator is down", func(t *testing.T) {
		withSleepingReplacement(t, func(f *fixture, stopKEDA func()) {
			stopKEDA()
			f.must(f.client.ReleaseAll(f.Context(), namespace, f.report))
			f.expectPaused(false)
			f.expectReplicas("jobs", 1)
		})
	})
	t.Run("and its Autoscaler is gone already", func(t *testing.T) {
		withSleepingReplacement(t, func(f *fixture, stopKEDA func()) {
			stopKEDA()
			f.server.Delete(f.autoscaler("jobs"))
			o, err := scaledobject.Get(f.Context(), f.server.Cluster, namespace, "jobs")
			f.must(err)
			failures := f.client.Release(f.Context(), namespace, []client.Found{{ScaledObject: o}}, f.report)
			f.must(errors.Join(failures...))
			f.expectPaused(false)
			f.expectReplicas("jobs", 1)
		})
	})
	t.Run("because it has been uninstalled", func(t *testing.T) {
		withSleepingReplacement(t, func(f *fixture, _ func()) {
			f.server.Uninstall(kedatest.Kind)
			f.must(f.client.ReleaseAll(f.Context(), namespace, f.report))
			f.expectReplicas("jobs", 1)
			if a := f.autoscaler("jobs"); a == nil || a.Spec.DryRun {
				f.Error("the workload's only autoscaler has been stopped")
			}
		})
	})
}

func TestAReleaseNeedsTheRightToScaledObjectsOnlyIfOneIsPaused(t *testing.T) {
	withSleepingReplacement(t, func(f *fixture, _ func()) {
		f.server.Fail(kubetest.Match{Resource: "scaledobjects"},
			apierrors.NewForbidden(scaledobject.Resource.GroupResource(), "", errors.New("no")))
		f.must(f.client.ReleaseAll(f.Context(), namespace, f.report))
		kubetest.Edit(f.server, namespace, "jobs", func(a *v1alpha1.Autoscaler) {
			a.Status.Conditions[0].Type = v1alpha1.Adopted
			a.Status.Conditions[0].Reason = status.ReasonScaledObjectPaused
		})
		if err := f.client.ReleaseAll(f.Context(), namespace, f.report); !apierrors.IsForbidden(err) {
			f.Errorf("the error is %v", err)
		}
	})
}

func TestTheWatchdogGivesAScaledObjectBack(t *testing.T) {
	withSleepingReplacement(t, func(f *fixture, _ func()) {
		f.startWatchdog()
		f.advance(staleAfter - checkInterval)
		f.expectPaused(true)
		f.advance(3 * checkInterval)
		f.expectLeftToKEDA()
		if a := f.autoscaler("jobs"); a.Spec.DryRun || status.Asleep(&a.Status) {
			f.Errorf("the Autoscaler is %+v", a)
		}
	})
}

func TestTheWatchdogGivesNothingToKEDADuringAHoldAtZero(t *testing.T) {
	withSleepingReplacement(t, func(f *fixture, _ func()) {
		kubetest.Edit(f.server, namespace, "jobs", func(a *v1alpha1.Autoscaler) {
			a.Annotations = holdFor(time.Hour, "0")
		})
		f.startWatchdog()
		f.advance(5 * staleAfter)
		f.expectPaused(true)
		f.advance(time.Hour)
		f.expectLeftToKEDA()
	})
}

func TestOnlyALastingFailureToListHoldsMakesTheWatchdogIgnoreThem(t *testing.T) {
	withSleepingReplacement(t, func(f *fixture, _ func()) {
		kubetest.Edit(f.server, namespace, "jobs", func(a *v1alpha1.Autoscaler) {
			a.Annotations = holdFor(time.Hour, "0")
		})
		failToList := func() (stop func()) {
			return f.server.Fail(kubetest.Match{Verb: "list", Resource: "autoscalers"}, errors.New("etcd is down"))
		}
		stop := failToList()
		f.startWatchdog()
		f.advance(staleAfter + staleAfter/2)
		stop()
		f.advance(5 * staleAfter)
		f.expectPaused(true)

		failToList()
		f.advance(3 * staleAfter)
		f.expectPaused(false)
	})
}
