package render

import "context"

// Trial is what a render of a chart folder shows with no site and no cluster.
type Trial struct {
	// Unmatched are the patches and image overrides that match nothing, and are not optional.
	Unmatched []Unmatched
	// IsGuess says that stand-ins took the place of variables or encrypted values. A site's result may then differ.
	IsGuess bool
}

// Unmatched is one entry under patches or images.
type Unmatched struct {
	// Line is the entry's line in the folder's spec file.
	Line          int
	Message, Hint string
}

// Try renders the chart folder at settings.Path with whatever values the settings have. An error with the code
// RenderFailed says that Helm is missing or has failed, perhaps for lack of a site's values. Any other error is a
// fault of the folder, for which every site would refuse it.
func Try(ctx context.Context, files map[string][]byte, settings Settings) (Trial, error) {
	return Trial{}, nil
}
