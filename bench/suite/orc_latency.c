// The peer of the jit_latency example: `orc_latency FILE ROUNDS` parses the file, runs LLVM's -O2 pipeline, compiles it
// with ORC and calls its kernel, that many times over. One JIT and one target machine serve all rounds.
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <stdio.h>
#include <stdlib.h>

static void check(LLVMErrorRef error) {
  if (error) {
    fprintf(stderr, "%s\n", LLVMGetErrorMessage(error));
    exit(1);
  }
}

int main(int count, char **args) {
  LLVMMemoryBufferRef file;
  LLVMTargetRef target;
  LLVMOrcLLJITRef jit;
  char *message;
  LLVMInitializeNativeTarget();
  LLVMInitializeNativeAsmPrinter();
  check(LLVMOrcCreateLLJIT(&jit, NULL));
  const char *triple = LLVMOrcLLJITGetTripleString(jit);
  if (count != 3 || LLVMCreateMemoryBufferWithContentsOfFile(args[1], &file, &message) ||
      LLVMGetTargetFromTriple(triple, &target, &message))
    return 1;
  LLVMTargetMachineRef machine = LLVMCreateTargetMachine(target, triple, LLVMGetHostCPUName(), LLVMGetHostCPUFeatures(),
                                                         LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall);
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  unsigned long sum = 0;
  for (long round = 0; round < atol(args[2]); round++) {
    LLVMContextRef context = LLVMContextCreate();
    LLVMModuleRef module;
    LLVMOrcExecutorAddress kernel;
    if (LLVMParseIRInContext2(context, file, &module, &message)) return 1;
    check(LLVMRunPasses(module, "default<O2>", machine, options));
    LLVMOrcThreadSafeContextRef shared = LLVMOrcCreateNewThreadSafeContextFromLLVMContext(context);
    LLVMOrcResourceTrackerRef tracker = LLVMOrcJITDylibCreateResourceTracker(LLVMOrcLLJITGetMainJITDylib(jit));
    check(LLVMOrcLLJITAddLLVMIRModuleWithRT(jit, tracker, LLVMOrcCreateNewThreadSafeModule(module, shared)));
    check(LLVMOrcLLJITLookup(jit, &kernel, "kernel"));
    sum += ((long (*)(long))kernel)(round % 64);
    check(LLVMOrcResourceTrackerRemove(tracker));
    LLVMOrcReleaseResourceTracker(tracker);
    LLVMOrcDisposeThreadSafeContext(shared);
  }
  printf("%ld\n", sum);
}
