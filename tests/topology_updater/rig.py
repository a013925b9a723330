from lab.kubelet import Machine

__all__ = ["Machine"]
