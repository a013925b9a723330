import gzip

import pytest

from nfd.hardware.names import cpu_name, pci_name


@pytest.mark.parametrize(
    ("vendor", "device", "name"),
    [
        ("0a11", "0001", "Acme Accelerators Rocket 80GB"),
        ("0a11", "0002", "Acme Accelerators Plain Adapter"),
        ("0a12", "0003", "BMD Wire-7"),
        ("0a11", "0003", "GPU 0a11:0003"),
        ("0a12", "0004", "GPU 0a12:0004"),
        ("10de", "2330", "NVIDIA GPU 10de:2330"),
        ("0a11", "(", "GPU 0a11:("),
    ],
)
def test_devices(vendor, device, name):
    assert pci_name("0302", vendor, device) == name


def test_a_compressed_list_is_read_and_a_missing_one_gives_ids(tmp_path, monkeypatch):
    (tmp_path / "ids.gz").write_bytes(gzip.compress(b"0a11  Other\r\n\t0001  Thing\r\n"))
    for file, name in {"ids.gz": "Other Thing", "missing": "GPU 0a11:0001"}.items():
        monkeypatch.setenv("NFD_PCI_IDS", str(tmp_path / file))
        assert pci_name("0302", "0a11", "0001") == name


@pytest.mark.parametrize(
    ("reported", "name"),
    [
        ("Intel(R) Xeon(R) Platinum 8480+", "Intel Xeon Platinum 8480+"),
        ("Intel(R) Xeon(R) CPU E5-2680 v4 @ 2.40GHz", "Intel Xeon E5-2680 v4"),
        ("AMD EPYC 9654 96-Core Processor", "AMD EPYC 9654"),
    ],
)
def test_processors(reported, name):
    assert cpu_name(reported) == name


@pytest.mark.parametrize(
    ("class_code", "listed", "name"),
    [
        ("0106", "Chipset SATA Controller [AHCI mode]", "Chipset SATA Controller"),
        ("0104", "BigRAID 3108 [Codename]", "BigRAID 3108"),
        ("0200", "Fast Ethernet Adapter [Codename]", "Fast Ethernet Adapter"),
        ("0207", "W9 Family [Wire-7]", "Wire-7"),
        ("1200", "Two Words [Rocket 300]", "Rocket 300"),
    ],
)
def test_brackets_hold_the_product_only_after_a_chip(tmp_path, monkeypatch, class_code, listed, name):
    (tmp_path / "ids").write_text(f"0a11  Acme\n\t0001  {listed}\n")
    monkeypatch.setenv("NFD_PCI_IDS", str(tmp_path / "ids"))
    assert pci_name(class_code, "0a11", "0001") == f"Acme {name}"
