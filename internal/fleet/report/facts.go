package report

// Facts describe a site's machine and its cluster. A fact that the site could not find out is left out.
type Facts struct {
	// Kubernetes is the API server's version, such as v1.33.1+k3s1.
	Kubernetes string `json:"kubernetes,omitempty"`
	// Runtime is the container runtime, such as containerd://2.1.0.
	Runtime string `json:"runtime,omitempty"`
	// OS is the name and version of the operating system, such as Debian GNU/Linux 12 (bookworm).
	OS string `json:"os,omitempty"`
	// Architecture is the CPU type as Go and Kubernetes name it, such as arm64.
	Architecture string `json:"architecture,omitempty"`
	// Nodes is the number of the cluster's nodes, and NodesReady the number of those that are Ready.
	Nodes      *int `json:"nodes,omitempty"`
	NodesReady *int `json:"nodesReady,omitempty"`
	// DiskFree is the free space on the disk of the state folder, in bytes.
	DiskFree *int64 `json:"diskFree,omitempty"`
	// MemoryFree is the machine's available memory, in bytes.
	MemoryFree *int64 `json:"memoryFree,omitempty"`
	// ClockOffset is how many seconds the machine's clock is ahead of the clock of the report's destination.
	ClockOffset *int64 `json:"clockOffset,omitempty"`
}
