apiVersion: v1
kind: Service
metadata:
  name: verdict
spec:
  selector: {app: verdict}
  ports:
    - {name: http, port: 80, targetPort: http}
---
# Set your host name. The controller must let bodies of 64 MB through.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: verdict
spec:
  tls:
    - hosts: [ledger.example.com]
      secretName: verdict-tls
  rules:
    - host: ledger.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: verdict
                port: {name: http}
