# A made-up fleet of five nodes, cut down to what the commands read. Try:
#   nfd explain gpu-2 example.com/training --from examples/fleet.yaml
#   nfd plan --from examples/fleet.yaml -f examples/fleet-change.yaml
#   nfd fleet summary --from examples/fleet.yaml --html fleet.html
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata: {name: gpus}
spec:
  rules:
    - name: nvidia card
      labels: {example.com/gpu: "true"}
      matchFeatures:
        - feature: pci.device
          matchExpressions:
            vendor: {op: In, value: ["10de"]}
            class: {op: In, value: ["0300", "0302"]}
    - name: fast link
      vars: {fast-link: "true"}
      matchFeatures:
        - feature: network.device
          matchExpressions:
            speed: {op: Ge, value: ["100000"]}
    - name: ready to train
      labels: {example.com/training: "true"}
      matchFeatures:
        - feature: rule.matched
          matchExpressions:
            example.com/gpu: {op: IsTrue}
            fast-link: {op: IsTrue}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-1
  labels: {example.com/gpu: "true", example.com/training: "true"}
  annotations: {nfd.node.kubernetes.io/feature-labels: "example.com/gpu,example.com/training"}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeature
metadata:
  name: gpu-1
  namespace: nfd
  labels: {nfd.node.kubernetes.io/node-name: gpu-1}
spec:
  features:
    attributes:
      kernel.version: {elements: {full: 6.8.0-51-generic}}
      system.dmiid: {elements: {product_name: Trainer 8}}
      system.osrelease: {elements: {ID: ubuntu, VERSION_ID: "24.04"}}
    instances:
      network.device:
        elements:
          - attributes: {name: ens1, operstate: up, speed: "100000"}
      pci.device:
        elements:
          - attributes: {class: "0200", vendor: "15b3", device: "101d"}
          - attributes: {class: "0302", vendor: "10de", device: "2330"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-2
  labels: {example.com/gpu: "true"}
  annotations: {nfd.node.kubernetes.io/feature-labels: "example.com/gpu"}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeature
metadata:
  name: gpu-2
  namespace: nfd
  labels: {nfd.node.kubernetes.io/node-name: gpu-2}
spec:
  features:
    attributes:
      kernel.version: {elements: {full: 6.8.0-51-generic}}
      system.dmiid: {elements: {product_name: Trainer 8}}
      system.osrelease: {elements: {ID: ubuntu, VERSION_ID: "24.04"}}
    instances:
      network.device:
        elements:
          - attributes: {name: ens1, operstate: up, speed: "25000"}
      pci.device:
        elements:
          - attributes: {class: "0200", vendor: "15b3", device: "101d"}
          - attributes: {class: "0302", vendor: "10de", device: "2330"}
---
apiVersion: v1
kind: Node
metadata:
  name: render-1
  labels: {example.com/gpu: "true", example.com/training: "true"}
  annotations: {nfd.node.kubernetes.io/feature-labels: "example.com/gpu,example.com/training"}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeature
metadata:
  name: render-1
  namespace: nfd
  labels: {nfd.node.kubernetes.io/node-name: render-1}
spec:
  features:
    attributes:
      kernel.version: {elements: {full: 6.8.0-51-generic}}
      system.dmiid: {elements: {product_name: Render 2}}
      system.osrelease: {elements: {ID: ubuntu, VERSION_ID: "24.04"}}
    instances:
      network.device:
        elements:
          - attributes: {name: ens1, operstate: up, speed: "100000"}
      pci.device:
        elements:
          - attributes: {class: "0200", vendor: "15b3", device: "101d"}
          - attributes: {class: "0300", vendor: "10de", device: "26b1"}
---
apiVersion: v1
kind: Node
metadata:
  name: render-2
  labels: {example.com/gpu: "true"}
  annotations: {nfd.node.kubernetes.io/feature-labels: "example.com/gpu"}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeature
metadata:
  name: render-2
  namespace: nfd
  labels: {nfd.node.kubernetes.io/node-name: render-2}
spec:
  features:
    attributes:
      kernel.version: {elements: {full: 6.8.0-51-generic}}
      system.dmiid: {elements: {product_name: Render 2}}
      system.osrelease: {elements: {ID: ubuntu, VERSION_ID: "24.04"}}
    instances:
      network.device:
        elements:
          - attributes: {name: ens1, operstate: up, speed: "25000"}
      pci.device:
        elements:
          - attributes: {class: "0200", vendor: "15b3", device: "101d"}
          - attributes: {class: "0300", vendor: "10de", device: "26b1"}
---
apiVersion: v1
kind: Node
metadata: {name: web-1}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeature
metadata:
  name: web-1
  namespace: nfd
  labels: {nfd.node.kubernetes.io/node-name: web-1}
spec:
  features:
    attributes:
      kernel.version: {elements: {full: 6.8.0-51-generic}}
      system.dmiid: {elements: {product_name: Compute 1}}
      system.osrelease: {elements: {ID: ubuntu, VERSION_ID: "24.04"}}
    instances:
      network.device:
        elements:
          - attributes: {name: ens1, operstate: up, speed: "25000"}
      pci.device:
        elements:
          - attributes: {class: "0200", vendor: "15b3", device: "101d"}
---
apiVersion: v1
kind: Pod
metadata:
  name: driver-7xk2p
  namespace: gpu
  ownerReferences: [{kind: DaemonSet, name: driver}]
spec: {nodeName: render-1, nodeSelector: {example.com/gpu: "true"}}
---
apiVersion: v1
kind: Pod
metadata:
  name: driver-m9q4d
  namespace: gpu
  ownerReferences: [{kind: DaemonSet, name: driver}]
spec: {nodeName: render-2, nodeSelector: {example.com/gpu: "true"}}
---
apiVersion: v1
kind: Pod
metadata:
  name: driver-c5w8n
  namespace: gpu
  ownerReferences: [{kind: DaemonSet, name: driver}]
spec: {nodeName: gpu-1, nodeSelector: {example.com/gpu: "true"}}
---
apiVersion: v1
kind: Pod
metadata:
  name: driver-t2b6z
  namespace: gpu
  ownerReferences: [{kind: DaemonSet, name: driver}]
spec: {nodeName: gpu-2, nodeSelector: {example.com/gpu: "true"}}
---
apiVersion: v1
kind: Pod
metadata: {name: finetune-0, namespace: ml}
spec: {nodeName: render-1, nodeSelector: {example.com/training: "true"}}
---
apiVersion: v1
kind: Pod
metadata: {name: pretrain-0, namespace: ml}
spec: {nodeName: gpu-1, nodeSelector: {example.com/training: "true"}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: nfd-master, namespace: nfd}
spec:
  template:
    spec:
      containers: [{name: master, command: [nfd-master], args: [-enable-taints]}]
