"""The CPU flags that are one bit each: of CPUID on x86, and of AT_HWCAP and AT_HWCAP2 elsewhere.

Some differ from the vendors' manuals (FXSROPT follows the SSE bit; TSA_L1_NO and TSA_SQ_NO have each other's bit).
That is deliberate: NFD does the same, and these labels are on existing Nodes.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

# The columns are leaf.subleaf in hex, register, condition, and bit:flag. A condition is a flag of an earlier row,
# "amd", or "ymm" or "zmm" for a kernel that saves those registers.
_CPUID_TABLE = """
1.0        edx -       0:X87 8:CMPXCHG8 11:SYSEE 15:CMOV 23:MMX 24:FXSR 25:SSE 25:FXSROPT 26:SSE2
1.0        ecx -       0:SSE3 1:CLMUL 5:VMX 9:SSSE3 13:CX16 19:SSE4 20:SSE42 22:MOVBE 23:POPCNT 25:AESNI 26:XSAVE
                       27:OSXSAVE 29:F16C 30:RDRAND 31:HYPERVISOR
1.0        ecx OSXSAVE 12:FMA3
1.0        ecx ymm     28:AVX
7.0        ebx -       2:SGX 3:BMI1 4:HLE 9:ERMS 11:RTM 14:MPX 18:RDSEED 19:ADX 29:SHA
7.0        ebx BMI1    8:BMI2
7.0        ebx ymm     5:AVX2
7.0        ebx zmm     16:AVX512F 17:AVX512DQ 21:AVX512IFMA 26:AVX512PF 27:AVX512ER 28:AVX512CD 30:AVX512BW
                       31:AVX512VL
7.0        ecx -       5:WAITPKG 7:CETSS 8:GFNI 9:VAES 10:VPCLMULQDQ 13:TME 23:KEYLOCKER 25:CLDEMOTE 27:MOVDIRI
                       28:MOVDIR64B 29:ENQCMD 30:SGXLC
7.0        ecx zmm     1:AVX512VBMI 6:AVX512VBMI2 11:AVX512VNNI 12:AVX512BITALG 14:AVX512VPOPCNTDQ
7.0        edx -       4:FSRM 9:SRBDS_CTRL 10:MD_CLEAR 11:RTM_ALWAYS_ABORT 14:SERIALIZE 15:HYBRID_CPU 16:TSXLDTRK
                       18:PCONFIG 20:CETIBT 26:IBPB 27:STIBP 28:FLUSH_L1D 29:IA32_ARCH_CAP 30:IA32_CORE_CAP
                       31:SPEC_CTRL_SSBD
7.0        edx zmm     8:AVX512VP2INTERSECT 22:AMXBF16 23:AVX512FP16 24:AMXTILE 25:AMXINT8
7.1        eax -       1:SM3_X86 2:SM4_X86 7:CMPCCXADD 10:MOVSB_ZL 11:STOSB_SHORT 12:CMPSB_SCADBS_SHORT 17:FRED
                       22:HRESET 23:AVXIFMA 26:LAM
7.1        eax ymm     4:AVXVNNI
7.1        eax zmm     5:AVX512BF16 19:WRMSRNS 21:AMXFP16 27:MSRLIST
7.1        edx -       4:AVXVNNIINT8 5:AVXNECONVERT 6:AMXTRANSPOSE 7:AMXTF32 8:AMXCOMPLEX 10:AVXVNNIINT16 14:PREFETCHI
                       19:AVX10 21:APX_F
7.2        edx -       0:PSFD 1:IDPRED_CTRL 2:RRSBA_CTRL 4:BHI_CTRL 5:MCDT_NO
d.1        eax XSAVE   0:XSAVEOPT 1:XSAVEC 2:XGETBV1 3:XSAVES
12.0       eax SGX     12:SGXPQC
1e.1       eax zmm     4:AMXFP8
24.0       ebx AVX10   16:AVX10_128 17:AVX10_256 18:AVX10_512
80000001.0 ecx -       0:LAHF 2:SVM 5:LZCNT 5:POPCNT 6:SSE4A 10:IBS 22:TOPEXT
80000001.0 ecx ymm     11:XOP 16:FMA4
80000001.0 edx -       11:SYSCALL 20:NX 22:MMXEXT 23:MMX 24:FXSR 25:FXSROPT 27:RDTSCP 30:AMD3DNOWEXT 31:AMD3DNOW
80000007.0 ebx -       0:MCAOVERFLOW 1:SUCCOR 2:HWA
80000007.0 edx -       9:CPBOOST
80000008.0 ebx -       0:CLZERO 1:MSRIRC 3:INVLPGB 4:RDPRU 8:MCOMMIT 9:WBNOINVD 12:IBPB 13:INT_WBINVD 14:IBRS 15:STIBP
                       17:STIBP_ALWAYSON 18:IBRS_PREFERRED 19:IBRS_PROVIDES_SMP 20:EFER_LMSLE_UNS 21:TLB_FLUSH_NESTED
                       23:PPIN 24:SPEC_CTRL_SSBD 27:CPPC 28:PSFD
8000000a.0 edx SVM     0:SVMNP 1:LBRVIRT 2:SVML 3:NRIPS 4:TSCRATEMSR 5:VMCBCLEAN 6:SVMFBASID 7:SVMDA 10:SVMPF
                       12:SVMPFT
8000001a.0 eax -       0:FP128 1:MOVU 2:FP256
8000001b.0 eax IBS     0:IBSFFV 1:IBSFETCHSAM 2:IBSOPSAM 3:IBSRDWROPCNT 4:IBSOPCNT 5:IBSBRNTRGT 6:IBSOPCNTEXT
                       7:IBSRIPINVALIDCHK 8:IBS_OPFUSE 9:IBS_FETCH_CTLX 10:IBS_OPDATA4 11:IBS_ZEN4
8000001f.0 eax amd     0:SME 1:SEV 2:MSR_PAGEFLUSH 3:SEV_ES 4:SEV_SNP 5:VMPL 10:SME_COHERENT 11:SEV_64BIT
                       12:SEV_RESTRICTED 13:SEV_ALTERNATIVE 14:SEV_DEBUGSWAP 15:IBS_PREVENTHOST 16:VTE 24:VMSA_REGPROT
80000021.0 eax amd     5:TSA_VERW_CLEAR 23:AVX512BMM 27:SBPB 28:IBPB_BRTYPE 29:SRSO_NO 30:SRSO_USER_KERNEL_NO
                       31:SRSO_MSR_FIX
80000021.0 ecx amd     1:TSA_L1_NO 2:TSA_SQ_NO
"""

# Each architecture has a table for AT_HWCAP and one for AT_HWCAP2.
_HWCAP_TABLES = {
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


class CpuidRow(NamedTuple):
    leaf: int
    subleaf: int
    register: str
    condition: str
    bits: list[tuple[int, str]]


def parse_table(table: str) -> list[tuple[int, str]]:
    """Parses entries such as `28:AVX` or `0x41:ARM`."""
    return [(int(number, 0), name) for number, name in (entry.split(":") for entry in table.split())]


def named_bits(word: int, bits: Iterable[tuple[int, str]]) -> set[str]:
    """Returns the names of the bits that are set."""
    return {name for bit, name in bits if word >> bit & 1}


_CPUID_ROW = re.compile(r"\n(\w+)\.(\d) +(\w+) (\S+) (.*(?:\n .*)*)")
CPUID_ROWS = [
    CpuidRow(int(leaf, 16), int(subleaf), register, condition, parse_table(bits))
    for leaf, subleaf, register, condition, bits in _CPUID_ROW.findall(_CPUID_TABLE)
]
HWCAP_BITS = {architecture: [parse_table(table) for table in tables] for architecture, tables in _HWCAP_TABLES.items()}
