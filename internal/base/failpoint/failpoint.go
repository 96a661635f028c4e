// Package failpoint names the moments at which the torture test ends the process.
// Only a build with the tag torture does anything at them.
package failpoint

// Point is a moment just after something has been written.
type Point string

// The commits of a revision, and the steps within the store.
const (
	Accepted   Point = "accepted"
	Begun      Point = "begun"
	HookNamed  Point = "hook-named"
	Written    Point = "written"
	Promoted   Point = "promoted"
	Rejected   Point = "rejected"
	RolledBack Point = "rolled-back"
	Finished   Point = "finished"

	BlobWritten   Point = "blob-written"
	BlobRenamed   Point = "blob-renamed"
	Committed     Point = "committed"
	MirrorWritten Point = "mirror-written"
	MirrorRenamed Point = "mirror-renamed"
	FileWritten   Point = "file-written"
	FileRenamed   Point = "file-renamed"
	Swept         Point = "swept"
)

// Points lists every Point.
var Points = []Point{
	Accepted, Begun, HookNamed, Written, Promoted, Rejected, RolledBack, Finished,
	BlobWritten, BlobRenamed, Committed, MirrorWritten, MirrorRenamed, FileWritten, FileRenamed, Swept,
}
