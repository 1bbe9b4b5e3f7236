package cuda

import (
	"golang.org/x/sys/unix"

	"github.com/capbench/capbench/internal/engine/gpu/driver"
	"github.com/capbench/capbench/internal/sys/dynlib"
)

// Constants of cuda.h.
const (
	attributeBlockShared     = 8
	attributeWarpSize        = 10
	attributeBlockRegisters  = 12
	attributeCapabilityMajor = 75
	attributeCapabilityMinor = 76
	attributeDynamicShared   = 8
	attributeSharedCarveout  = 9
	attributeOverlap         = 6 // CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
)

// launchConfig is CUlaunchConfig.
type launchConfig struct {
	grid, block    [3]uint32
	sharedBytes    uint32
	stream         driver.Handle
	attributes     *launchAttribute
	attributeCount uint32
}

// launchAttribute is CUlaunchAttribute.
type launchAttribute struct {
	id    uint32
	value [8]uint64
}

// api is the part of the driver that we call.
type api struct {
	driver.API
	init        func(flags uint32) driver.Result
	errorString func(err driver.Result, text **byte) driver.Result
	version     func(version *int32) driver.Result

	deviceCount     func(count *int32) driver.Result
	device          func(device *int32, ordinal int32) driver.Result
	deviceName      func(name *byte, length, device int32) driver.Result
	deviceUUID      func(uuid *[16]byte, device int32) driver.Result
	deviceMemory    func(bytes *int64, device int32) driver.Result
	deviceAttribute func(value *int32, attribute, device int32) driver.Result

	retainContext  func(context *driver.Handle, device int32) driver.Result
	releaseContext func(device int32) driver.Result
	setContext     func(context driver.Handle) driver.Result

	setFunctionAttribute func(function driver.Handle, attribute, value int32) driver.Result
	// launchKernel is a bare address because a typed binding costs time on every call, which would slow the eager arms.
	launchKernel uintptr
}

func loadAPI() (*api, error) {
	a := &api{}
	a.Vendor, a.ErrorText = "CUDA", func(r driver.Result) string {
		var text *byte
		a.errorString(r, &text)
		return unix.BytePtrToString(text)
	}
	return a, dynlib.Bind("libcuda.so.1", map[string]any{
		// CUresult cuInit(unsigned flags)
		"cuInit": &a.init,
		// CUresult cuGetErrorString(CUresult error, const char **text)
		"cuGetErrorString": &a.errorString,
		// CUresult cuDriverGetVersion(int *version)
		"cuDriverGetVersion": &a.version,

		// CUresult cuDeviceGetCount(int *count)
		"cuDeviceGetCount": &a.deviceCount,
		// CUresult cuDeviceGet(CUdevice *device, int ordinal)
		"cuDeviceGet": &a.device,
		// CUresult cuDeviceGetName(char *name, int length, CUdevice device)
		"cuDeviceGetName": &a.deviceName,
		// CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
		"cuDeviceGetUuid_v2": &a.deviceUUID,
		// CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
		"cuDeviceTotalMem_v2": &a.deviceMemory,
		// CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
		"cuDeviceGetAttribute": &a.deviceAttribute,

		// CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
		"cuDevicePrimaryCtxRetain": &a.retainContext,
		// CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
		"cuDevicePrimaryCtxRelease_v2": &a.releaseContext,
		// CUresult cuCtxSetCurrent(CUcontext context)
		"cuCtxSetCurrent": &a.setContext,
		// CUresult cuStreamCreate(CUstream *stream, unsigned flags)
		"cuStreamCreate": &a.CreateStream,
		// CUresult cuStreamSynchronize(CUstream stream)
		"cuStreamSynchronize": &a.Synchronize,
		// CUresult cuStreamDestroy_v2(CUstream stream)
		"cuStreamDestroy_v2": &a.DestroyStream,

		// CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes)
		"cuMemAlloc_v2": &a.Alloc,
		// CUresult cuMemFree_v2(CUdeviceptr address)
		"cuMemFree_v2": &a.Free,
		// CUresult cuMemHostAlloc(void **memory, size_t bytes, unsigned flags)
		"cuMemHostAlloc": &a.AllocHost,
		// CUresult cuMemFreeHost(void *memory)
		"cuMemFreeHost": &a.FreeHost,
		// CUresult cuMemGetInfo_v2(size_t *free, size_t *total)
		"cuMemGetInfo_v2": &a.MemoryInfo,
		// CUresult cuMemsetD8Async(CUdeviceptr dst, unsigned char value, size_t bytes, CUstream stream)
		"cuMemsetD8Async": &a.Fill,
		// CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr dst, const void *src, size_t bytes, CUstream stream)
		"cuMemcpyHtoDAsync_v2": &a.Upload,
		// CUresult cuMemcpyDtoHAsync_v2(void *dst, CUdeviceptr src, size_t bytes, CUstream stream)
		"cuMemcpyDtoHAsync_v2": &a.Download,

		// CUresult cuModuleLoadData(CUmodule *module, const void *image)
		"cuModuleLoadData": &a.LoadModule,
		// CUresult cuModuleUnload(CUmodule module)
		"cuModuleUnload": &a.UnloadModule,
		// CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
		"cuModuleGetFunction": &a.Function,
		// CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
		"cuFuncGetAttribute": &a.FunctionAttribute,
		// CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
		"cuFuncSetAttribute": &a.setFunctionAttribute,
		// CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters, void **extra)
		"cuLaunchKernelEx": &a.launchKernel,

		// CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
		"cuStreamBeginCapture_v2": &a.BeginCapture,
		// CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
		"cuStreamEndCapture": &a.EndCapture,
		// CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags)
		"cuGraphInstantiateWithFlags": &a.Instantiate,
		// CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
		"cuGraphLaunch": &a.LaunchGraph,
		// CUresult cuGraphDestroy(CUgraph graph)
		"cuGraphDestroy": &a.DestroyGraph,
		// CUresult cuGraphExecDestroy(CUgraphExec executable)
		"cuGraphExecDestroy": &a.DestroyExecutable,
	})
}
