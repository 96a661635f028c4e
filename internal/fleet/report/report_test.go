package report

import (
	"crypto/ed25519"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/site/policy"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/trust/cosign"
)

var testKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func reportOf(site status.Site) Report { return New(site, time.Hour, "1.0.0", testKey.Public()) }

func TestAReportKeepsOneProblemOfEachCode(t *testing.T) {
	problems := slices.Repeat([]status.Problem{{Code: problem.PruneHeld}}, 10)
	problems = append(problems,
		status.Problem{Code: problem.ReportFailed},
		status.Problem{Code: problem.SourceUnreachable, Object: "briefly", Since: time.Now()},
		status.Problem{Code: problem.SourceUnreachable, Object: "for long", Since: time.Now().Add(-2 * time.Hour)},
	)
	site := status.Site{Bundles: []status.Bundle{{Problems: problems}}}
	kept := reportOf(site).Status.Bundles[0].Problems
	require.Len(t, kept, maxProblems+1)
	require.Equal(t, "for long", kept[maxProblems].Object)
	require.Len(t, site.Bundles[0].Problems, len(problems), "the caller's status is not changed")
}

func TestTheSumChangesOnlyWithWhatIsWorthReporting(t *testing.T) {
	sumWith := func(edit func(*status.Bundle)) string {
		b := status.Bundle{State: policy.Synced, Problems: []status.Problem{{Code: problem.PruneHeld}}}
		edit(&b)
		return reportOf(status.Site{Bundles: []status.Bundle{b}}).Sum("destination")
	}
	unchanged := sumWith(func(*status.Bundle) {})
	require.Equal(t, unchanged, sumWith(func(b *status.Bundle) { b.CheckedAt = time.Now() }))
	require.Equal(t, unchanged, sumWith(func(b *status.Bundle) { b.Problems[0].Message = "other words" }))
	require.NotEqual(t, unchanged, sumWith(func(b *status.Bundle) { b.State = policy.Waiting }))
	require.NotEqual(t, unchanged, sumWith(func(b *status.Bundle) { b.Problems = nil }))
}

func TestAFieldOfALaterReleaseIsIgnored(t *testing.T) {
	open := func(payload string) (Signed, error) {
		envelope, err := cosign.SignEnvelope(MediaType, []byte(payload), testKey)
		require.NoError(t, err)
		return Open(envelope)
	}
	signed, err := open(`{"format": 1, "sequence": 7, "later": true}`)
	require.NoError(t, err)
	require.EqualValues(t, 7, signed.Sequence)
	_, err = open(`{"format": 2}`)
	require.Error(t, err)
}
