# PersistentVolumes. Every node sees the same folders, as with a network file system.

SPARE_VOLUMES=30

volumes() { # There is no provisioner, and a volume serves one claim only: keep a supply.
  local free folder
  free=$(kubectl get pv --no-headers 2>/dev/null | grep -c Available || true)
  ((free < SPARE_VOLUMES)) || return 0
  mkdir -p "$STATE/volumes"
  for ((; free < SPARE_VOLUMES; free++)); do
    folder=$(mktemp -d -p "$STATE/volumes")
    chmod 777 "$folder"
    cat <<END
---
kind: PersistentVolume
apiVersion: v1
metadata: {generateName: spare-}
spec: {capacity: {storage: 100Gi}, accessModes: [ReadWriteOnce, ReadWriteMany], hostPath: {path: $folder}}
END
  done | kubectl create --validate=false -f - >/dev/null
}
