package e2e

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/failpoint"
	"github.com/tender-edge/tender/internal/site/status"
	"github.com/tender-edge/tender/internal/testenv"
	"github.com/tender-edge/tender/source"
	"github.com/tender-edge/tender/store"
)

var (
	tortureRounds = flag.Int("rounds", 2*len(failpoint.Points), "the kills and power cuts of TestTorture")
	tortureSeed   = flag.Uint64("seed", 1, "the seed of TestTorture")
)

// tortureBinary is tender with its failpoints enabled.
var tortureBinary = sync.OnceValues(func() (string, error) {
	dir, err := os.MkdirTemp(scratch, "torture-")
	if err != nil {
		return "", err
	}
	return testenv.BuildTender(dir, "torture")
})

// ordeal is a world whose state folder is on a disk that can lose power.
type ordeal struct {
	*world
	disk *testenv.Disk
	env  []string
	// usual is how long a sync takes. Random crashes fall within that time.
	usual time.Duration
	// last is what was committed at the last check.
	last    record
	strikes map[string]int
}

// record is how far the store has come.
type record struct {
	run          uint64
	wanted, good int
}

func newOrdeal(t *testing.T, c *testenv.Cluster, seed uint64, env ...string) *ordeal {
	o := &ordeal{world: newWorld(t, c, seed), env: env, usual: time.Second, strikes: map[string]int{}}
	o.disk = o.onDisk("")
	return o
}

func (o *ordeal) begin(env ...string) *testenv.Process {
	path, err := tortureBinary()
	require.NoError(o, err)
	cmd := o.command("run", "--once")
	cmd.Path, cmd.Env = path, slices.Concat(cmd.Env, o.env, env)
	o.daemon, err = testenv.Start(cmd, o.path("tender.log"))
	require.NoError(o, err)
	return o.daemon
}

// strike crashes a sync at a failpoint or, with none, at a random moment.
// It reports false if the sync finished first.
func (o *ordeal) strike(point failpoint.Point, power bool) (struck bool) {
	times := map[failpoint.Point]int{
		failpoint.Written: 2, failpoint.BlobWritten: 2, failpoint.BlobRenamed: 2, failpoint.Committed: 8,
		failpoint.MirrorWritten: 3, failpoint.MirrorRenamed: 3,
	}[point]
	process := o.begin(fmt.Sprintf("TENDER_CRASH_AT=%s:%d", point, 1+o.random.IntN(max(times, 1))))
	if point == "" {
		select {
		case <-time.After(time.Duration(o.random.Int64N(int64(o.usual)))):
		case <-process.Done():
		}
		// Stopped and not yet killed, so that a sync under way is cut too, and it cannot act on the errors.
		_ = process.Signal(syscall.SIGSTOP)
	} else {
		<-process.Done()
	}
	if power {
		require.NoError(o, o.disk.CutPower())
	}
	struck = process.Stop(os.Kill) < 0
	if power {
		require.NoError(o, o.disk.PowerOn())
	}
	if struck {
		o.strikes[fmt.Sprint(map[bool]string{true: "power cut at ", false: "kill at "}[power],
			cmp.Or(point, "random"))]++
	}
	return struck
}

// inspect returns what the store has lost of its commits, or of the blobs that they name.
func (o *ordeal) inspect() error {
	db, err := store.OpenReadOnly(o.path("state"))
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(o.name, func(tx *store.Tx) error {
		state, err1 := tx.State()
		runs, err2 := tx.Runs()
		revisions, err3 := tx.Revisions()
		faults, now := errors.Join(err1, err2, err3), record{}
		if len(runs) > 0 {
			now.run = runs[0].ID
		}
		for _, revision := range revisions {
			artifact, err := source.Load(db.Blobs(), revision.Digest, nil, source.Policy{InsecureSkipVerify: true})
			if err == nil {
				err = artifact.Check()
			}
			faults = errors.Join(faults, err)
			if revision.Digest == state.Wanted.Digest {
				now.wanted = slices.Index(o.versions, revision.Version)
			}
			if revision.Digest == state.Good.Release.Digest {
				now.good = slices.Index(o.versions, revision.Version)
			}
		}
		if state.InventoryLost || now.run < o.last.run || now.wanted < o.last.wanted || now.good < o.last.good {
			faults = errors.Join(faults,
				fmt.Errorf("commits are lost: the store is at %+v, and was at %+v", now, o.last))
		}
		o.last = now
		return faults
	})
}

// converge checks that one undisturbed sync applies the last revision, with nothing left over.
func (o *ordeal) converge() error {
	started := time.Now()
	process := o.begin()
	<-process.Done()
	o.usual = time.Since(started)
	if code := process.Stop(os.Kill); code != 0 {
		return fmt.Errorf("a pass with no fault exited with %d", code)
	}
	found := o.bundle()
	if len(found.Problems) > 0 {
		return fmt.Errorf("problems remain: %v", found.Problems)
	}
	return errors.Join(o.inspect(), o.faults(), is("the state", found.State, status.Synced),
		o.isExactly(o.versions[len(o.versions)-1]))
}

// round runs one crash and the recovery, and returns the faults found.
func (o *ordeal) round(point failpoint.Point, power bool) (struck bool, faults error) {
	if point == failpoint.FileWritten || point == failpoint.FileRenamed {
		// These failpoints fire while a new store file is made, so remove the old file and its history.
		o.publish(0)
		if err := o.converge(); err != nil {
			return false, err
		}
		o.spoil(o.path("state/tender.db"))
		struck, o.last.run = o.strike(point, power), 0
		return struck, o.converge()
	}
	o.meddle()
	switch {
	case point == failpoint.Rejected, point == failpoint.RolledBack:
		o.publish(failsGate)
	case point == failpoint.Promoted, o.random.IntN(2) == 0:
		o.publish(0)
	case point != "" || o.random.IntN(3) > 0:
		o.publish(1 + o.random.IntN(len(flaws)-1))
	}
	struck = o.strike(point, power)
	if err := errors.Join(o.inspect(), o.faults()); err != nil || o.random.IntN(5) > 0 {
		return struck, err
	}
	o.publish(0)
	return struck, o.converge()
}

// endure runs rounds until enough crashes have happened, half of them at each failpoint in turn.
func (o *ordeal) endure(rounds, first, step int) error {
	o.publish(0)
	err := o.converge()
	for round := first; round < rounds && err == nil; round += step {
		var point failpoint.Point
		if round%4 < 2 {
			point = failpoint.Points[(round/4*2+round%2)%len(failpoint.Points)]
		}
		power := o.random.IntN(3) > 0
		for try, struck := 0, false; !struck && err == nil; try++ {
			require.Less(o, try, 30, "%q is never reached", point)
			if struck, err = o.round(point, power); err != nil {
				err = fmt.Errorf("round %d, at %q: %w", round, point, err)
			}
		}
	}
	if err != nil {
		return err
	}
	o.publish(0)
	return o.converge()
}

func TestTorture(t *testing.T) {
	t.Parallel()
	const sites = 2
	var mu sync.Mutex
	strikes := map[string]int{}
	t.Run("sites", func(t *testing.T) {
		for site := range sites {
			t.Run(fmt.Sprint(site), func(t *testing.T) {
				t.Parallel()
				o := newOrdeal(t, cluster, *tortureSeed*sites+uint64(site))
				require.NoError(t, o.endure(*tortureRounds, site, sites))
				mu.Lock()
				defer mu.Unlock()
				for kind, count := range o.strikes {
					strikes[kind] += count
				}
			})
		}
	})
	var lines []string
	for _, kind := range slices.Sorted(maps.Keys(strikes)) {
		lines = append(lines, fmt.Sprintf("%4d  %s", strikes[kind], kind))
	}
	t.Logf("seed %d:\n%s", *tortureSeed, strings.Join(lines, "\n"))
}

func TestTortureCatchesAWriterThatDoesNotSync(t *testing.T) {
	t.Parallel()
	o := newOrdeal(t, cluster, 1, "TENDER_SKIP_SYNC=1")
	err := o.endure(2*len(failpoint.Points), 0, 1)
	require.Regexp(t, `^round \d+(?s:.*)(commits are lost|live and unrecorded|does not exist|stored blob)`, err)
}
