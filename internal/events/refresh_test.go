package events

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/stoker-operator/stoker/internal/children"
	"github.com/stoker-operator/stoker/internal/digest"
)

func TestRefreshesOfABacklogAreSpreadOut(t *testing.T) {
	publisher, queued := Publisher{RefreshInterval: DefaultRefreshInterval}, time.Unix(0, 0)
	perSecond := map[time.Duration]int{}
	for i := range 10_000 {
		ref := children.Owner{UID: types.UID(digest.Of(fmt.Sprint(i)))}
		perSecond[publisher.nextRefresh(ref, queued).Sub(queued).Truncate(time.Second)]++
	}
	for after, count := range perSecond {
		if after < 24*time.Minute || after > 30*time.Minute || count > 60 {
			t.Errorf("%d refreshes after %s, want at most 60 a second, from 24 to 30 minutes on", count, after)
		}
	}
}
