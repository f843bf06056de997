#pragma once

// Encodes an AArch64 instruction on three vector registers. By name, an assembler would refuse one that the
// build's own architecture lacks.

#ifdef __ELF__
asm(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
    ".set .Lnumber_v\\n, \\n\n"
    ".endr");
#endif

#define NIGHTBENCH_ARM_INSTRUCTION(opcode) \
  ".inst " opcode " | .Lnumber_%0 | (.Lnumber_%1 << 5) | (.Lnumber_%2 << 16)"
#define NIGHTBENCH_SDOT NIGHTBENCH_ARM_INSTRUCTION("0x4E809400")
#define NIGHTBENCH_SMMLA NIGHTBENCH_ARM_INSTRUCTION("0x4E80A400")
#define NIGHTBENCH_BFMMLA NIGHTBENCH_ARM_INSTRUCTION("0x6E40EC00")
