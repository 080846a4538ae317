package sandbox_test

import (
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

func TestMain(m *testing.M) {
	if os.Getenv(holdVariable) != "" {
		holdCluster()
	}
	os.Exit(sandbox.Main(m))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, attempt func() error) {
	t.Helper()
	deadline := time.Now().Add(90 * time.Second)
	for err := attempt(); err != nil; err = attempt() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(250 * time.Millisecond)
	}
}

func newNamespace(t *testing.T, c *sandbox.Cluster) string {
	t.Helper()
	namespace, err := c.Client.CoreV1().Namespaces().Create(t.Context(),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
	check(t, err)
	return namespace.Name
}
