package config

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/tender-edge/tender/internal/artifact/semver"
	"github.com/tender-edge/tender/source"
)

// ref does not quote a bad address, which may hold a password.
func (d *decoder) ref(place *source.Ref, parse func(string) (source.Ref, error)) setter {
	return func(key string, value *yaml.Node) error {
		var url string
		err := d.text(&url)(key, value)
		if err != nil {
			return err
		}
		if *place, err = parse(url); err != nil {
			return d.fail(value, key+": "+err.Error(), "")
		}
		return nil
	}
}

func (d *decoder) semver(place *string) setter {
	return d.scalar(func(value string) string {
		*place = value
		if _, err := semver.ParseRange(value); err != nil {
			return `a range in quotes, such as "1.x" or ">=1.2.0 <2.0.0"`
		}
		return ""
	})
}

// locateInGit joins ref to the url, and refuses what has no meaning in Git.
func (b *Bundle) locateInGit() (err error) {
	switch {
	case b.Ref.Git == "" && b.gitRef != "" && !b.isFromChannel:
		return b.fail("has a ref, and its url is not a Git repository's", "remove ref, and put :TAG in the url")
	case b.Ref.Git == "":
		return nil
	case b.MinSignatures > 1 || len(b.SignedAnnotations) > 0 || b.SignedName != "":
		return b.fail("is from Git, where a signature is by one key and has no name or annotations", "leave minSignatures, signedAnnotations and signedName at their defaults for it")
	case len(slices.DeleteFunc([]string{b.gitRef, b.Ref.Tag, b.Semver}, func(s string) bool { return s == "" })) != 1:
		return b.fail("is from Git, and needs one ref or else semver", "name a branch, a tag or a commit, as in ref: main")
	case b.gitRef != "":
		if b.Ref, err = source.ParseAddress(b.Ref.String() + "#" + b.gitRef); err != nil {
			return b.fail("cannot be fetched: "+err.Error(), "write it as in ref: main")
		}
	}
	return nil
}
