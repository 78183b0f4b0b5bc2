# pgflatline beside PostgreSQL in a plain StatefulSet, so that each replica has its own exporter.
# It expects a Secret named postgres with the keys postgres and pgflatline, and deploy/sql/setup.sql to have been run.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
spec:
  serviceName: postgres
  selector:
    matchLabels: {app: postgres}
  template:
    metadata:
      labels: {app: postgres}
    spec:
      containers:
        - name: postgres
          image: postgres:17
          args: [-c, shared_preload_libraries=pg_stat_statements]
          env:
            - {name: PGDATA, value: /var/lib/postgresql/data/pgdata}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: postgres, key: postgres}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
        # A pod is ready only while all its containers run: if this one cannot start, the database leaves its Service.
        # It has no probes for that reason. The chart, in a pod of its own, does not carry the risk.
        - name: pgflatline
          image: pgflatline:latest # your own build of the Dockerfile
          imagePullPolicy: IfNotPresent
          args: ["--dsn=host=127.0.0.1 user=pgflatline dbname=postgres", --password-file=/etc/pgflatline/password]
          ports:
            - {name: pgflatline, containerPort: 10187}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: password, mountPath: /etc/pgflatline, readOnly: true}
      volumes:
        - name: password
          secret:
            secretName: postgres
            items: [{key: pgflatline, path: password}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
