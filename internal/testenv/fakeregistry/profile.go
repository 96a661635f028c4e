// Package fakeregistry stands in for the registries that the tests cannot run. It is
// go-containerregistry's in-memory registry, behind the quirks that a Profile names.
//
// A profile is a model, made from the registry's documentation and its users' reports.
// It shows that tender copes with a quirk, and not that the real registry has no other.
package fakeregistry

import (
	"net/http"
	"slices"
)

// Profile is how one registry differs from the plainest reading of the distribution spec.
type Profile struct {
	Name string
	// HasReferrersAPI also makes garbage collection keep the referrers of each kept manifest.
	HasReferrersAPI bool
	// UsesTokens asks for a bearer token, which anyone gets.
	UsesTokens bool
	// DeniesUnknown answers 401 for a repository that does not exist, and creates it on a request for a push token.
	DeniesUnknown bool
	// MediaTypes, if set, are the only ones that a manifest may name.
	MediaTypes []string
	// Immutable, if set, is the answer to moving a tag.
	Immutable *Refusal
	Paging    Paging
	// RedirectsBlobs serves blobs from another host, by a signed link.
	RedirectsBlobs bool
	// RangeStatus, if set, is the answer to any request for a range.
	RangeStatus int
	// ThrottleEvery, if set, answers 429 to one in so many writes of a manifest.
	ThrottleEvery int
	// PullLimit, if set, is how many manifests it sends. A HEAD request does not count.
	PullLimit int
}

// Refusal is an error of the distribution spec.
type Refusal struct {
	Status                int
	Code, Message, Detail string
}

// Paging is how a list of tags is cut. The zero value sends all that is asked for, with links.
type Paging struct {
	// Usual is the size of a page if none is asked for, and Most the largest.
	Usual, Most int
	// RefusesMore answers 405 to a size above Most.
	RefusesMore bool
	// IgnoresQuery always sends every tag.
	IgnoresQuery bool
	OmitsLinks   bool
	// Limit, if set, is how many tags the list has at most, with no sign that there are more.
	Limit int
}

const sigstoreBundle = "application/vnd.dev.sigstore.bundle.v0.3+json"

// gitLabTypes are those of GitLab's list that tender or cosign might write.
var gitLabTypes = []string{
	"application/vnd.oci.image.manifest.v1+json", "application/vnd.oci.image.index.v1+json",
	"application/vnd.oci.image.config.v1+json", "application/vnd.oci.empty.v1+json",
	"application/vnd.oci.image.layer.v1.tar", "application/vnd.oci.image.layer.v1.tar+gzip",
	"application/vnd.cncf.flux.config.v1+json", "application/vnd.cncf.flux.content.v1.tar+gzip",
	"application/vnd.dev.cosign.simplesigning.v1+json", "application/vnd.dev.cosign.artifact.sig.v1+json",
	"application/vnd.dsse.envelope.v1+json", "application/vnd.in-toto+json",
}

// The profiles.
var (
	// Distribution is version 2, as Debian ships it.
	Distribution = Profile{Name: "Distribution", Paging: Paging{IgnoresQuery: true}}

	// GitLab has its metadata database, as gitlab.com does.
	GitLab = Profile{
		Name: "GitLab", UsesTokens: true, MediaTypes: append(slices.Clone(gitLabTypes), sigstoreBundle),
		Paging: Paging{Usual: 100, Most: 1000},
	}

	// OlderGitLab is from before the bundle of cosign 3 was on the list.
	OlderGitLab = Profile{Name: "OlderGitLab", UsesTokens: true, MediaTypes: gitLabTypes, Paging: GitLab.Paging}

	// Quay is as a robot account sees it.
	Quay = Profile{
		Name: "Quay", HasReferrersAPI: true, UsesTokens: true, DeniesUnknown: true, RedirectsBlobs: true,
		Paging: Paging{Usual: 100, Most: 100},
	}

	// ArtifactRegistry is Google's. It pages in the barest way that the spec allows.
	ArtifactRegistry = Profile{
		Name: "ArtifactRegistry", HasReferrersAPI: true, UsesTokens: true,
		Paging: Paging{OmitsLinks: true, Limit: 10_000},
	}

	// ImmutableECR is Amazon's, with immutable tags and close to its quota of writes.
	ImmutableECR = Profile{
		Name: "ImmutableECR", HasReferrersAPI: true, RedirectsBlobs: true, ThrottleEvery: 10,
		Paging: Paging{Usual: 100, Most: 1000, RefusesMore: true},
		Immutable: &Refusal{
			Status: http.StatusBadRequest, Code: "TAG_INVALID",
			Message: "The image tag already exists in the repository and cannot be overwritten " +
				"because the repository is immutable.",
		},
	}

	// ACR is Azure's.
	ACR = Profile{
		Name: "ACR", HasReferrersAPI: true, UsesTokens: true, RedirectsBlobs: true,
		Paging: Paging{Usual: 100, Most: 1000},
	}

	// DockerHub is as a free account sees it.
	DockerHub = Profile{Name: "DockerHub", UsesTokens: true, RedirectsBlobs: true, PullLimit: 200}

	// Nexus fails at ranges.
	Nexus = Profile{Name: "Nexus", RangeStatus: http.StatusInternalServerError}

	// ImmutableNexus has the deployment policy "Disable redeploy", and so neither a tag to move nor a referrers API.
	ImmutableNexus = Profile{
		Name: "ImmutableNexus", RangeStatus: Nexus.RangeStatus,
		Immutable: &Refusal{
			Status: http.StatusBadRequest, Code: "BLOB_UPLOAD_INVALID", Message: "blob upload invalid",
			Detail: "Repository does not allow updating assets",
		},
	}

	// Profiles lists every profile.
	Profiles = []Profile{
		Distribution, GitLab, OlderGitLab, Quay, ArtifactRegistry, ImmutableECR, ACR, DockerHub, Nexus, ImmutableNexus,
	}
)
