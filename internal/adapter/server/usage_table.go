package server

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta/table"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/metrics/pkg/apis/metrics"
)

// ConvertToTable gives what "kubectl get podmetrics" and "kubectl get nodemetrics" print.
func (usageStorage) ConvertToTable(_ context.Context, object, _ runtime.Object) (*metav1.Table, error) {
	cells := func(item runtime.Object, _ metav1.Object, name, _ string) ([]any, error) {
		var parts []corev1.ResourceList
		var window metav1.Duration
		switch item := item.(type) {
		case *metrics.NodeMetrics:
			window = item.Window
			parts = append(parts, item.Usage)
		case *metrics.PodMetrics:
			window = item.Window
			for _, container := range item.Containers {
				parts = append(parts, container.Usage)
			}
		}
		var cpu, memory resource.Quantity
		for _, part := range parts {
			cpu.Add(part[corev1.ResourceCPU])
			memory.Add(part[corev1.ResourceMemory])
		}
		return []any{name, cpu.String(), memory.String(), window.Duration.String()}, nil
	}
	rows, err := table.MetaToTableRow(object, cells)
	return &metav1.Table{Rows: rows, ColumnDefinitions: []metav1.TableColumnDefinition{
		{Name: "Name", Type: "string", Format: "name"},
		{Name: "CPU", Type: "string"},
		{Name: "Memory", Type: "string"},
		{Name: "Window", Type: "string"},
	}}, err
}
