apiVersion: v1
kind: ConfigMap
metadata:
  name: prices
  namespace: shop
data:
  coffee: "35.00"
---
apiVersion: v1
kind: Service
metadata:
  name: till
  namespace: shop
spec:
  selector: {app: till}
  ports:
    - {name: http, port: 80, targetPort: 8080}
