// Turns known.c into a program for HIP.
#define cuInit hipInit
#define cuDevicePrimaryCtxRetain hipDevicePrimaryCtxRetain
#define cuCtxSetCurrent hipCtxSetCurrent
#define cuStreamCreate hipStreamCreateWithFlags
#define cuModuleLoadData hipModuleLoad
#define IMAGE HIP_CODE_OBJECT
#define cuModuleGetFunction hipModuleGetFunction
#define cuMemAlloc_v2 hipMalloc
#define cuLaunchKernel hipModuleLaunchKernel
#define cuMemcpyHtoDAsync_v2 hipMemcpyHtoDAsync
#define cuMemcpyDtoHAsync_v2 hipMemcpyDtoHAsync
#define cuStreamSynchronize hipStreamSynchronize
#define cuStreamQuery hipStreamQuery
#define cuStreamBeginCapture_v2 hipStreamBeginCapture
#define cuStreamEndCapture hipStreamEndCapture
#define cuGraphInstantiateWithFlags hipGraphInstantiateWithFlags
#define cuGraphLaunch hipGraphLaunch
