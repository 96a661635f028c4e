apiVersion: v1
kind: ConfigMap
metadata:
  name: summer-offer
  namespace: shop
data:
  banner: Two for one on iced tea
