"""The flags of the architectures without CPUID: the bits of AT_HWCAP and AT_HWCAP2."""

from nfd.discovery.processor.bits import named_bits, parse_bits
from nfd.host.processor import Processor

_TABLES = {
    "arm64": [
        """0:FP 1:ASIMD 2:EVTSTRM 3:AES 4:PMULL 5:SHA1 6:SHA2 7:CRC32 8:ATOMICS 9:FPHP 10:ASIMDHP 11:CPUID
        12:ASIMDRDM 13:JSCVT 14:FCMA 15:LRCPC 16:DCPOP 17:SHA3 18:SM3 19:SM4 20:ASIMDDP 21:SHA512 22:SVE
        23:ASIMDFHM 24:DIT 25:USCAT 26:ILRCPC 27:FLAGM 28:SSBS 29:SB 30:PACA 31:PACG""",
        """0:DCPODP 1:SVE2 2:SVEAES 3:SVEPMULL 4:SVEBITPERM 5:SVESHA3 6:SVESM4 7:FLAGM2 8:FRINT 9:SVEI8MM 10:SVEF32MM
        11:SVEF64MM 12:SVEBF16 13:I8MM 14:BF16 15:DGH 16:RNG 17:BTI 18:MTE 19:ECV 20:AFP 21:RPRES 22:MTE3 23:SME
        24:SMEI16I64 25:SMEF64F64 26:SMEI8I32 27:SMEF16F32 28:SMEB16F32 29:SMEF32F32 30:SMEFA64 31:WFXT 32:EBF16
        33:SVEEBF16""",
    ],
    "arm": [
        """0:SWP 1:HALF 2:THUMB 3:26BIT 4:FASTMUL 5:FPA 6:VFP 7:EDSP 8:JAVA 9:IWMMXT 10:CRUNCH 11:THUMBEE 12:NEON
        13:VFPv3 14:VFPv3D16 15:TLS 16:VFPv4 17:IDIVA 18:IDIVT 19:VFPD32 20:LPAE 21:EVTSTRM""",
        """0:AES 1:PMULL 2:SHA1 3:SHA2 4:CRC32""",
    ],
    "ppc64le": [
        """0:PPCLE 1:TRUE_LE 6:ARCHPMU 7:VSX 8:ARCH_2_06 9:POWER6X 10:DFP 11:PA6T 12:ARCH_2_05 13:IC_SNOOP 14:SMT
        15:BOOKE 16:CELLBE 17:POWER5+ 18:POWER5 19:POWER4 20:NOTB 21:EFPDOUBLE 22:EFPFLOAT 23:SPE 24:UCACHE
        25:4xxMAC 26:MMU 27:FPU 28:ALTIVEC 29:PPC601 30:PPC64 31:PPC32""",
        """17:MMA 18:ARCH_3_1 19:HTM-NO-SUSPEND 20:SCV 21:DARN 22:IEEE128 23:ARCH_3_00 24:HTM-NOSC 25:VCRYPTO 26:TAR
        27:ISEL 28:EBB 29:DSCR 30:HTM 31:ARCH_2_07""",
    ],
    "s390x": [
        """0:ESAN3 1:ZARCH 2:STFLE 3:MSA 4:LDISP 5:EIMM 6:DFP 7:EDAT 8:ETF3EH 9:HIGHGPRS 10:TE 11:VX 12:VXD 13:VXE
        14:GS 15:VXE2 16:VXP 17:SORT 18:DFLT 19:VXP2 20:NNPA 21:PCIMIO 22:SIE""",
    ],
}
_BITS = {architecture: [parse_bits(table) for table in tables] for architecture, tables in _TABLES.items()}

FLAGS = {architecture: {flag for bits in words for _, flag in bits} for architecture, words in _BITS.items()}


def flags(processor: Processor) -> set[str]:
    words = zip(processor.capabilities(), _BITS.get(processor.architecture, ()), strict=False)
    return {flag for word, bits in words for flag in named_bits(word, bits)}
