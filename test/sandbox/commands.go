package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// Kubectl runs kubectl as the administrator and returns its standard output.
// If it fails, the error quotes its standard error.
func (c *Cluster) Kubectl(ctx context.Context, stdin string, args ...string) (string, error) {
	kubectl, err := Program("kubectl")
	if err != nil {
		return "", err
	}
	var stdout strings.Builder
	cmd := c.command(kubectl, args...)
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stdout = &stdout
	// The user's own preferences and discovery cache stay out of it.
	cmd.Env = append(cmd.Environ(),
		"KUBECONFIG="+c.Kubeconfig,
		"KUBECACHEDIR="+filepath.Join(c.Dir, "kubectl-cache"),
		"KUBERC=off",
	)
	if err := c.runToCompletion(ctx, "kubectl", cmd); err != nil {
		return stdout.String(), fmt.Errorf("run %q: %w", strings.Join(args, " "), err)
	}
	return stdout.String(), nil
}

// runToCompletion runs cmd to its end, under supervision.
func (c *Cluster) runToCompletion(ctx context.Context, name string, cmd *exec.Cmd) error {
	p, err := c.supervise(name, cmd, nil)
	if err != nil {
		return err
	}
	select {
	case <-p.Done():
	case <-ctx.Done():
		p.Kill()
		return p.withLogTail(context.Cause(ctx))
	}
	if p.ExitCode() != 0 {
		return p.withLogTail(errors.New(cmd.ProcessState.String()))
	}
	return nil
}
