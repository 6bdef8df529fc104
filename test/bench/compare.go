package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

// figure is one measure of one run, as printed.
type figure struct{ measure, value string }

// figures collects what the current run has printed.
var figures struct {
	sync.Mutex
	printed []figure
}

func result(measure, value string) {
	figures.Lock()
	defer figures.Unlock()
	figures.printed = append(figures.printed, figure{measure, value})
	fmt.Printf("%-66s %s\n", measure, value)
}

func takeFigures() []figure {
	figures.Lock()
	defer figures.Unlock()
	taken := figures.printed
	figures.printed = nil
	return taken
}

// contender is one of the two binaries in a comparison.
type contender struct {
	label, binary string
	// rounds has the figures of each of its runs.
	rounds [][]figure
}

// compareOperators runs a scenario with each binary in turn, each time on a new control plane. The order is
// A B, B A and so on, so that a machine that gets steadily slower or faster favours neither.
func compareOperators(ctx context.Context, s settings, scenario string, run func(context.Context, *target) error) error {
	contenders := []*contender{{label: "A", binary: s.operator}, {label: "B", binary: s.against}}
	order := slices.Clone(contenders)
	for round := 1; round <= s.rounds; round++ {
		for _, c := range order {
			fmt.Printf("-- %s%d: %s\n", c.label, round, c.binary)
			s.operator = c.binary
			takeFigures() // A scenario that was skipped halfway may have left some.
			if err := withTarget(ctx, s, fmt.Sprint(scenario, "-", c.label, round), run); err != nil {
				return fmt.Errorf("%s: %w", c.binary, err)
			}
			c.rounds = append(c.rounds, takeFigures())
		}
		slices.Reverse(order)
	}
	printTogether(contenders[0], contenders[1])
	return nil
}

// printTogether lists each measure with its value in every run. A scenario prints its measures in a fixed order.
func printTogether(a, b *contender) {
	fmt.Printf("-- %s is %s, and %s is %s\n", a.label, a.binary, b.label, b.binary)
	for i, first := range a.rounds[0] {
		fmt.Println(first.measure)
		for _, c := range []*contender{a, b} {
			for round, printed := range c.rounds {
				if i < len(printed) && printed[i].measure == first.measure {
					fmt.Printf("    %s%d  %s\n", c.label, round+1, printed[i].value)
				}
			}
		}
	}
}
