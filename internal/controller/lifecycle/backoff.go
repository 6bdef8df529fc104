package lifecycle

import "time"

// FailuresInARow counts a failed attempt. As in the kubelet, the count starts afresh after one that ran for twice the longest backoff.
func FailuresInARow(before int32, ranFor, maxBackoff time.Duration) int32 {
	if ranFor > 0 && ranFor >= 2*maxBackoff {
		return 1
	}
	return before + 1
}
