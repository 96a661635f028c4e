package store

// OwnCluster is the name under which the site's own cluster is recorded.
const OwnCluster = "default"

// Cluster identifies the cluster that inventories describe.
type Cluster struct {
	// Server is the URL of the API server.
	Server string `json:"server"`
	// UID is the UID of the kube-system Namespace.
	UID string `json:"uid"`
}

// Excludes reports whether found has both another address and another identity, which points to a wrong kubeconfig.
// It is false for a cluster that has only moved, or that was rebuilt at the same address.
func (c Cluster) Excludes(found Cluster) bool {
	return c.Server != "" && c.Server != found.Server && (c.UID != found.UID || found.UID == "")
}

// Cluster returns the identity that is recorded under name, or the zero value.
func (s *Store) Cluster(name string) (Cluster, error) {
	var cluster Cluster
	err := s.View("", func(tx *Tx) error {
		all, err := tx.clusters()
		cluster = all[name]
		return err
	})
	return cluster, err
}

// SetCluster records a cluster's identity under name, with the guarantee of UpdateBestEffort.
func (s *Store) SetCluster(name string, cluster Cluster) error {
	return s.UpdateBestEffort("", func(tx *Tx) error { return tx.setCluster(name, cluster) })
}

func (tx siteTx) clusters() (map[string]Cluster, error) {
	all := map[string]Cluster{}
	clusters := tx.topTable(clustersBucket)
	err := clusters.each(func(name, data []byte) error {
		cluster, err := decode[Cluster](clusters, name, data)
		if err != nil {
			return err
		}
		all[string(name)] = cluster
		return nil
	})
	return all, err
}

func (tx siteTx) setCluster(name string, cluster Cluster) error {
	return save(tx.topTable(clustersBucket), []byte(name), cluster)
}
