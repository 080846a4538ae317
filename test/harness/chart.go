package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

// The sandbox has no container runtime, so the chart's pods never start. The
// harness runs the local binary with a pod's arguments and service account.

// Helm runs helm as the administrator and returns what it printed.
func Helm(ctx context.Context, c *sandbox.Cluster, args ...string) (string, error) {
	helm, err := sandbox.Program("helm")
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, helm, args...)
	cmd.Env = []string{"KUBECONFIG=" + c.Kubeconfig, "HOME=" + filepath.Join(c.Dir, "helm")}
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("helm %s: %w: %s", strings.Join(args, " "), err, out)
	}
	return string(out), nil
}

// InstallRelease installs or upgrades the chart.
func InstallRelease(ctx context.Context, c *sandbox.Cluster, namespace, release string, flags ...string) error {
	_, err := Helm(ctx, c, append([]string{
		"upgrade", "--install", release, Path("charts/bellows"), "--namespace=" + namespace, "--create-namespace",
		"--set=image.repository=bellows",
	}, flags...)...)
	return err
}

// WaitForCRD waits until a CRD is established. kubectl's own wait fails on one that has no conditions yet.
func WaitForCRD(ctx context.Context, c *sandbox.Cluster, name string) error {
	var last error
	err := Until(ctx, func() (bool, error) {
		_, last = c.Kubectl(ctx, "", "wait", "--for=condition=Established", "crd/"+name)
		return last == nil, nil
	})
	return errors.Join(err, last)
}

// Install installs the chart for managing HPAs and Autoscalers, and returns a
// config that acts as the controller's service account.
func Install(ctx context.Context, c *sandbox.Cluster, flags ...string) (*rest.Config, error) {
	flags = append([]string{"--set=hpa.mode=manage"}, flags...)
	if err := InstallRelease(ctx, c, Namespace, "bellows", flags...); err != nil {
		return nil, err
	}
	if err := WaitForCRD(ctx, c, "autoscalers.autoscaling.bellows.dev"); err != nil {
		return nil, err
	}
	return c.ServiceAccountConfig(ctx, Namespace, "bellows")
}

// StartReplica stands in for one pod of one of the chart's Deployments.
func StartReplica(
	ctx context.Context, c *sandbox.Cluster, namespace, deployment string, flags ...string,
) (*Bellows, error) {
	config, args, err := PodOf(ctx, c, namespace, deployment)
	if err != nil {
		return nil, err
	}
	return StartDaemon(ctx, c, config, append(args, flags...)...)
}

// PodOf returns the identity and the arguments of a Deployment's pods.
func PodOf(ctx context.Context, c *sandbox.Cluster, namespace, deployment string) (*rest.Config, []string, error) {
	d, err := c.Client.AppsV1().Deployments(namespace).Get(ctx, deployment, metav1.GetOptions{})
	if err != nil {
		return nil, nil, err
	}
	config, err := c.ServiceAccountConfig(ctx, namespace, d.Spec.Template.Spec.ServiceAccountName)
	if err != nil {
		return nil, nil, err
	}
	args, err := WithVolumes(ctx, c, namespace, &d.Spec.Template.Spec)
	return config, args, err
}

// WithVolumes writes the Secrets and ConfigMaps that a pod mounts to files, and returns its
// arguments with their paths.
func WithVolumes(ctx context.Context, c *sandbox.Cluster, namespace string, pod *corev1.PodSpec) ([]string, error) {
	root := filepath.Join(c.Dir, fmt.Sprint("mounts-", lastID.Add(1)))
	args := pod.Containers[0].Args
	for _, mount := range pod.Containers[0].VolumeMounts {
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		files, err := filesOf(ctx, c, namespace, &volume)
		if err != nil {
			return nil, err
		}
		dir := filepath.Join(root, mount.MountPath)
		for name, content := range files {
			if err := errors.Join(os.MkdirAll(dir, 0o700),
				os.WriteFile(filepath.Join(dir, name), content, 0o600)); err != nil {
				return nil, err
			}
		}
		for i := range args {
			args[i] = strings.Replace(args[i], "="+mount.MountPath, "="+dir, 1)
		}
	}
	return args, nil
}

func filesOf(
	ctx context.Context, c *sandbox.Cluster, namespace string, volume *corev1.Volume,
) (map[string][]byte, error) {
	if volume.Secret != nil {
		secret, err := c.Client.CoreV1().Secrets(namespace).Get(ctx, volume.Secret.SecretName, metav1.GetOptions{})
		return secret.Data, err
	}
	configMap, err := c.Client.CoreV1().ConfigMaps(namespace).Get(ctx, volume.ConfigMap.Name, metav1.GetOptions{})
	files := map[string][]byte{}
	for name, content := range configMap.Data {
		files[name] = []byte(content)
	}
	return files, err
}

// Uninstall removes a release, running its hooks' Jobs, and returns their output.
func Uninstall(ctx context.Context, c *sandbox.Cluster, namespace, release string) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() {
		_, err := Helm(ctx, c, "uninstall", release, "--namespace="+namespace)
		done <- err
	}()
	var output strings.Builder
	for {
		select {
		case err := <-done:
			return output.String(), err
		case <-time.After(50 * time.Millisecond):
		}
		jobs, err := c.Client.BatchV1().Jobs(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return "", err
		}
		for _, job := range jobs.Items {
			if job.Status.Succeeded > 0 {
				continue
			}
			out, err := runJob(ctx, c, &job)
			output.WriteString(out)
			if err != nil {
				return output.String(), err
			}
		}
	}
}

func runJob(ctx context.Context, c *sandbox.Cluster, job *batchv1.Job) (string, error) {
	pod := &job.Spec.Template.Spec
	began := metav1.Now()
	config, err := c.ServiceAccountConfig(ctx, job.Namespace, pod.ServiceAccountName)
	if err != nil {
		return "", err
	}
	cmd, err := Command(ctx, c, config, pod.Containers[0].Args...)
	if err != nil {
		return "", err
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", errors.Join(err, errors.New(string(out)))
	}
	job.Status = batchv1.JobStatus{
		StartTime:      &began,
		CompletionTime: new(metav1.Now()),
		Succeeded:      1,
		Conditions: []batchv1.JobCondition{
			{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue},
			{Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
		},
	}
	_, err = c.Client.BatchV1().Jobs(job.Namespace).UpdateStatus(ctx, job, metav1.UpdateOptions{})
	return string(out), err
}

// Command prepares a bellows command that finds the cluster through $KUBECONFIG.
func Command(ctx context.Context, c *sandbox.Cluster, config *rest.Config, args ...string) (*exec.Cmd, error) {
	binary, err := sandbox.Build(ctx, BellowsPackage)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := c.WriteKubeconfig(fmt.Sprint("command-", lastID.Add(1)), config)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = []string{"KUBECONFIG=" + kubeconfig, "AWS_EC2_METADATA_DISABLED=true"}
	return cmd, nil
}
