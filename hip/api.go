package hip

import (
	"github.com/capbench/capbench/internal/engine/gpu/driver"
	"github.com/capbench/capbench/internal/sys/dynlib"
)

// properties is hipDeviceProp_tR0600, whose layout the suffix fixes. Blanks stand for the fields that we ignore.
type properties struct {
	name        [256]byte
	_           [32]byte
	memory      int64 // totalGlobalMem
	blockShared int64 // sharedMemPerBlock
	_           int32
	wave        int32 // warpSize
	_           [848]byte
	target      [256]byte // gcnArchName
	_           [56]byte
}

// api is the part of the runtime that we call.
type api struct {
	driver.API
	init    func(flags uint32) driver.Result
	version func(version *int32) driver.Result

	deviceCount func(count *int32) driver.Result
	properties  func(properties *properties, device int32) driver.Result
	busID       func(id *byte, length, device int32) driver.Result
	setDevice   func(device int32) driver.Result

	// launchKernel is a bare address because a typed binding costs time on every call, which would slow the eager arms.
	launchKernel uintptr
}

func loadAPI(library string) (*api, error) {
	a := &api{API: driver.API{Vendor: "HIP"}}
	return a, dynlib.Bind(library, map[string]any{
		// hipError_t hipInit(unsigned flags)
		"hipInit": &a.init,
		// const char *hipGetErrorString(hipError_t error)
		"hipGetErrorString": &a.ErrorText,
		// hipError_t hipRuntimeGetVersion(int *version)
		"hipRuntimeGetVersion": &a.version,

		// hipError_t hipGetDeviceCount(int *count)
		"hipGetDeviceCount": &a.deviceCount,
		// hipError_t hipGetDevicePropertiesR0600(hipDeviceProp_tR0600 *properties, int device)
		"hipGetDevicePropertiesR0600": &a.properties,
		// hipError_t hipDeviceGetPCIBusId(char *id, int length, int device)
		"hipDeviceGetPCIBusId": &a.busID,
		// hipError_t hipSetDevice(int device)
		"hipSetDevice": &a.setDevice,

		// hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags)
		"hipStreamCreateWithFlags": &a.CreateStream,
		// hipError_t hipStreamSynchronize(hipStream_t stream)
		"hipStreamSynchronize": &a.Synchronize,
		// hipError_t hipStreamDestroy(hipStream_t stream)
		"hipStreamDestroy": &a.DestroyStream,

		// hipError_t hipMalloc(void **address, size_t bytes)
		"hipMalloc": &a.Alloc,
		// hipError_t hipFree(void *address)
		"hipFree": &a.Free,
		// hipError_t hipHostMalloc(void **memory, size_t bytes, unsigned flags)
		"hipHostMalloc": &a.AllocHost,
		// hipError_t hipHostFree(void *memory)
		"hipHostFree": &a.FreeHost,
		// hipError_t hipMemGetInfo(size_t *free, size_t *total)
		"hipMemGetInfo": &a.MemoryInfo,
		// hipError_t hipMemsetD8Async(hipDeviceptr_t dst, unsigned char value, size_t bytes, hipStream_t stream)
		"hipMemsetD8Async": &a.Fill,
		// hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t dst, const void *src, size_t bytes, hipStream_t stream)
		"hipMemcpyHtoDAsync": &a.Upload,
		// hipError_t hipMemcpyDtoHAsync(void *dst, hipDeviceptr_t src, size_t bytes, hipStream_t stream)
		"hipMemcpyDtoHAsync": &a.Download,

		// hipError_t hipModuleLoadData(hipModule_t *module, const void *image)
		"hipModuleLoadData": &a.LoadModule,
		// hipError_t hipModuleUnload(hipModule_t module)
		"hipModuleUnload": &a.UnloadModule,
		// hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name)
		"hipModuleGetFunction": &a.Function,
		// hipError_t hipFuncGetAttribute(int *value, hipFunction_attribute attribute, hipFunction_t function)
		"hipFuncGetAttribute": &a.FunctionAttribute,
		// hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned gridX, unsigned gridY, unsigned gridZ,
		//     unsigned blockX, unsigned blockY, unsigned blockZ, unsigned sharedBytes, hipStream_t stream,
		//     void **parameters, void **extra)
		"hipModuleLaunchKernel": &a.launchKernel,

		// hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode)
		"hipStreamBeginCapture": &a.BeginCapture,
		// hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *graph)
		"hipStreamEndCapture": &a.EndCapture,
		// hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t *executable, hipGraph_t graph, unsigned long long flags)
		"hipGraphInstantiateWithFlags": &a.Instantiate,
		// hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream)
		"hipGraphLaunch": &a.LaunchGraph,
		// hipError_t hipGraphDestroy(hipGraph_t graph)
		"hipGraphDestroy": &a.DestroyGraph,
		// hipError_t hipGraphExecDestroy(hipGraphExec_t executable)
		"hipGraphExecDestroy": &a.DestroyExecutable,
	})
}
