# A Ray cluster for `uavlit sweep`, with four one-GPU workers. See docs/cluster.md.
# Before you apply it, set the image to the one that you built and pushed, and create the secret and the volume claim.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: uavlit
spec:
  headGroupSpec:
    rayStartParams: {num-cpus: "0"} # no trial runs on the head
    template:
      spec:
        securityContext: &user {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
        containers:
          - name: head
            image: &image uavlit:latest
            env: &env
              - name: RAY_AUTH_TOKEN
                valueFrom: {secretKeyRef: {name: uavlit-ray, key: token}}
            resources:
              limits: {cpu: "4", memory: 16Gi}
            volumeMounts: &mounts
              - {name: shared, mountPath: /shared}
              - {name: shm, mountPath: /dev/shm}
        volumes: &volumes
          - name: shared # ReadWriteMany: it holds the data and the sweep's folder
            persistentVolumeClaim: {claimName: uavlit-shared}
          - name: shm # for the frame cache and the loader's batches
            emptyDir: {medium: Memory}
  workerGroupSpecs:
    - groupName: gpu
      replicas: 4
      minReplicas: 4
      maxReplicas: 4
      rayStartParams: {}
      template:
        spec:
          securityContext: *user
          containers:
            - name: worker
              image: *image
              env: *env
              resources:
                limits: {cpu: "12", memory: 64Gi, nvidia.com/gpu: "1"}
              volumeMounts: *mounts
          volumes: *volumes
