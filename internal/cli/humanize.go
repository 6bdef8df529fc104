package cli

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/duration"
)

func age(then, now time.Time) string { return duration.HumanDuration(max(0, now.Sub(then))) }

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// amount writes CPUs as a decimal and bytes in a binary unit, so that two amounts can be compared at a glance.
func amount(name corev1.ResourceName, quantity apiresource.Quantity) string {
	value := quantity.AsApproximateFloat64()
	rounded := func(scale float64) string { return strconv.FormatFloat(math.Round(value*scale)/scale, 'f', -1, 64) }
	if name != corev1.ResourceMemory && name != corev1.ResourceEphemeralStorage &&
		!strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
		return rounded(1000)
	}
	unit := ""
	for _, next := range []string{"Ki", "Mi", "Gi", "Ti", "Pi"} {
		if value >= 1024 {
			value, unit = value/1024, next
		}
	}
	return rounded(10) + unit
}

// amounts gives, for example, "3 cpu, 4.1Gi memory".
func amounts(list corev1.ResourceList) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(list)) {
		parts = append(parts, amount(name, list[name])+" "+string(name))
	}
	return strings.Join(parts, ", ")
}

const barWidth = 24

// bar is empty only when nothing is used, and full only when all is.
func bar(used, total apiresource.Quantity) string {
	filled := 0
	switch {
	case used.IsZero():
	case used.Cmp(total) >= 0:
		filled = barWidth
	default:
		filled = min(max(int(math.Round(barWidth*used.AsApproximateFloat64()/total.AsApproximateFloat64())), 1), barWidth-1)
	}
	return strings.Repeat("█", filled) + strings.Repeat("░", barWidth-filled)
}
