package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
)

// workload is apps of ten objects each, in a Namespace for every ten apps.
type workload struct {
	prefix  string
	objects int
	// revision goes into the first ConfigMap alone.
	revision int
}

const appDeployment = `spec:
  replicas: 0
  selector:
    matchLabels: {app.kubernetes.io/name: NAME}
  template:
    metadata:
      labels: {app.kubernetes.io/name: NAME}
    spec:
      serviceAccountName: APP
      securityContext: {runAsNonRoot: true, runAsUser: 10001}
      containers:
      - name: main
        image: registry.invalid/NAME:1.4.2
        args: [--listen=:8080, --config=/etc/app/app.properties]
        ports: [{name: http, containerPort: 8080, protocol: TCP}]
        env:
        - {name: LOG_LEVEL, value: info}
        - {name: TOKEN, valueFrom: {secretKeyRef: {name: APP, key: token}}}
        resources: {requests: {cpu: 50m, memory: 64Mi}, limits: {memory: 128Mi}}
        readinessProbe: {httpGet: {path: /readyz, port: http}}
        livenessProbe: {httpGet: {path: /healthz, port: http}}
        securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
        volumeMounts: [{name: config, mountPath: /etc/app, readOnly: true}]
      volumes: [{name: config, configMap: {name: NAME}}]`

func (w workload) namespace(app int) string { return fmt.Sprintf("%s-ns-%03d", w.prefix, app/10) }
func (w workload) name(app int) string      { return fmt.Sprintf("%s-app-%04d", w.prefix, app) }

// id names an app's first object of a kind that it has two of.
func (w workload) id(kind string, app int) string {
	return kind + "/" + w.namespace(app) + "/" + w.name(app) + "-api"
}

func (w workload) namespaces() (documents []string) {
	for app := 0; app < w.objects/10; app += 10 {
		documents = append(documents, "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: "+w.namespace(app))
	}
	return documents
}

func (w workload) documents() []string {
	documents := w.namespaces()
	for app := range w.objects / 10 {
		documents = append(documents, w.app(app)...)
	}
	return documents
}

func (w workload) app(i int) (documents []string) {
	const rbac = "rbac.authorization.k8s.io"
	app := w.name(i)
	add := func(apiVersion, kind, name, body string) {
		head := "apiVersion: " + apiVersion + "\nkind: " + kind +
			"\nmetadata:\n  name: NAME\n  namespace: SPACE\n  labels:\n    app.kubernetes.io/name: NAME\n" +
			"    app.kubernetes.io/part-of: APP\n"
		documents = append(documents,
			strings.NewReplacer("NAME", name, "APP", app, "SPACE", w.namespace(i)).Replace(head+body))
	}
	noise := func(seed string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(seed))) }
	add("v1", "ServiceAccount", app, "")
	add(rbac+"/v1", "Role", app, `rules: [{apiGroups: [""], resources: [configmaps, endpoints],
  verbs: [get, list, watch]}]`)
	add(rbac+"/v1", "RoleBinding", app,
		"roleRef: {apiGroup: "+rbac+", kind: Role, name: APP}\n"+
			"subjects: [{kind: ServiceAccount, name: APP, namespace: SPACE}]")
	add("v1", "Secret", app, "type: Opaque\ndata:\n  token: "+base64.StdEncoding.EncodeToString([]byte(noise(app))))
	for part, name := range []string{app + "-api", app + "-worker"} {
		revision, settings := 0, ""
		if i+part == 0 {
			revision = w.revision
		}
		for line := range 19 {
			settings += fmt.Sprintf("\n    setting.%02d=%.40s", line, noise(fmt.Sprint(name, line)))
		}
		add("v1", "ConfigMap", name, fmt.Sprintf("data:\n  revision: \"%d\"\n  app.properties: |%s", revision,
			settings))
		add("v1", "Service", name, "spec:\n  clusterIP: None\n  selector: {app.kubernetes.io/name: NAME}\n"+
			"  ports: [{name: http, port: 80, targetPort: http, protocol: TCP}]")
		add("apps/v1", "Deployment", name, appDeployment)
	}
	return documents
}
