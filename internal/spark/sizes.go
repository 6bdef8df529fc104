package spark

import (
	"errors"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	mebibyte = 1 << 20
	// maxSize is 1 PiB, in MiB. It keeps every sum and product far from overflow.
	maxSize       = 1 << 30
	maxSizeLength = 64
)

var (
	sizePattern = regexp.MustCompile(`^([0-9]+(?:\.[0-9]+)?) *(?:([kmgtp])i?)?(b?)$`)

	errSizeSyntax = errors.New("must be a size such as 512m, 4g or 4Gi")
	errSizeRange  = errors.New("must be at most 1p")
)

// parseSize reads Spark's and Kubernetes' spellings of a size, in any letter case, and returns MiB rounded down.
// Every suffix is a power of 1024. A bare number counts units of bareUnit bytes.
func parseSize(text string, bareUnit int64) (int64, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	match := sizePattern.FindStringSubmatch(text)
	if match == nil || len(text) > maxSizeLength {
		return 0, errSizeSyntax
	}
	unit := bareUnit
	if prefix := match[2]; prefix != "" {
		unit = 1 << (10 * (1 + strings.Index("kmgtp", prefix)))
	} else if match[3] == "b" {
		unit = 1
	}
	size, ok := new(big.Rat).SetString(match[1])
	if !ok {
		return 0, errSizeSyntax
	}
	size.Mul(size, big.NewRat(unit, mebibyte))
	whole := new(big.Int).Quo(size.Num(), size.Denom())
	if !whole.IsInt64() || whole.Int64() > maxSize {
		return 0, errSizeRange
	}
	return whole.Int64(), nil
}

// formatSize is the one spelling that Spark and the JVM's -Xmx read alike.
func formatSize(mib int64) string { return strconv.FormatInt(mib, 10) + "m" }

func sizeQuantity(mib int64) resource.Quantity {
	return *resource.NewQuantity(mib*mebibyte, resource.BinarySI)
}

func mebibytes(quantity resource.Quantity) int64 {
	if quantity.Cmp(sizeQuantity(maxSize)) > 0 {
		return maxSize
	}
	return quantity.Value() / mebibyte
}

// maxHeapFor is the largest heap that fits in so many MiB together with Spark's default overhead.
func maxHeapFor(total int64) int64 { return min(total-minOverhead, total*10/11) }
