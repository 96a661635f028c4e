package ownership

// Source is a tag, a range, a Git ref or a channel that may offer a revision which the site has not seen.
type Source struct {
	// Name is the bundle's name, or the channel's URL.
	Name      string
	IsChannel bool
	// HasAnswered says that its latest poll got an answer, and began after the deleting release did.
	HasAnswered bool
	// IsOnlyImported says that files have brought its revisions, and that no poll of it ever got an answer.
	IsOnlyImported bool
}

// Origin is where the release that drops an object came from.
type Origin struct {
	// Channel is the URL of the channel that named the release, or empty.
	Channel string
	// IsImported says that a file brought the release.
	IsImported bool
}

// FirstSilent returns a source that must answer before the release may delete anything.
//
// To move an object, a publisher adds it to one bundle and then drops it from the other. So a site
// that has the second change must ask for the first. It need not ask if both came together.
func FirstSilent(origin Origin, sources []Source) (Source, bool) {
	if origin.IsImported {
		return Source{}, false // a file carries all that was published for the site
	}
	for _, source := range sources {
		// One state of a channel says what all its bundles want.
		isOwnChannel := source.IsChannel && source.Name == origin.Channel
		if !source.HasAnswered && !source.IsOnlyImported && !isOwnChannel {
			return source, true
		}
	}
	return Source{}, false
}
