package kube

import (
	"context"
	"time"
)

// Lease is a Lease as the API server has listed it.
type Lease struct {
	Namespace, Name, Holder string
	Duration                time.Duration
	// RenewTime is by the holder's clock. It is zero if the Lease has none.
	RenewTime time.Time
	// WrittenAt is when RenewTime was last written, by the API server's clock. It is zero if that is unknown.
	WrittenAt time.Time
	// ReadAt is when the Lease was listed, by the API server's clock.
	ReadAt time.Time
}

type leaseObject struct {
	Metadata struct {
		Namespace, Name string
		ManagedFields   []struct {
			Time     time.Time
			FieldsV1 struct {
				Spec struct {
					RenewTime *struct{} `json:"f:renewTime"`
				} `json:"f:spec"`
			}
		}
	}
	Spec struct {
		HolderIdentity       string
		LeaseDurationSeconds int32
		RenewTime            time.Time
	}
}

// Leases returns the Leases that match a label selector, in one namespace or with "" in all.
func (c *Client) Leases(ctx context.Context, namespace, selector string) (leases []Lease, _ error) {
	serverTime := time.Now() // A proxy may drop the Date header.
	ref := builtin("coordination.k8s.io", "Lease", "leases", namespace)
	err := listAs(withDate(ctx, &serverTime), c, ref, selector, func(found leaseObject) {
		lease := Lease{
			Namespace: found.Metadata.Namespace, Name: found.Metadata.Name, Holder: found.Spec.HolderIdentity,
			Duration:  time.Duration(found.Spec.LeaseDurationSeconds) * time.Second,
			RenewTime: found.Spec.RenewTime, ReadAt: serverTime,
		}
		for _, manager := range found.Metadata.ManagedFields {
			if manager.FieldsV1.Spec.RenewTime != nil && manager.Time.After(lease.WrittenAt) {
				lease.WrittenAt = manager.Time
			}
		}
		leases = append(leases, lease)
	})
	return leases, err
}
