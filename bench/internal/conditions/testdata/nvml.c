// A stand-in for NVML on an older driver, with one busy GPU: each reading finds it throttled a little longer.
#include <string.h>

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7 };
typedef struct { unsigned pid; unsigned long long memory; unsigned gpu_instance, compute_instance; } Process;
typedef struct { unsigned long long reference, violation; } Violation;

static int gpu;

int nvmlInit_v2(void) { return SUCCESS; }

int nvmlDeviceGetHandleByUUID(const char *uuid, void **device) {
  *device = &gpu;
  return strcmp(uuid, "GPU-1234") == 0 ? SUCCESS : NOT_FOUND;
}

int nvmlDeviceGetClockInfo(void *device, int type, unsigned *clock) {
  static const unsigned graphics_sm_memory[] = {1, 1755, 2619};
  *clock = graphics_sm_memory[type];
  return device == &gpu ? SUCCESS : INVALID_ARGUMENT;
}

int nvmlDeviceGetTemperature(void *device, int sensor, unsigned *celsius) {
  *celsius = 83;
  return sensor == 0 ? SUCCESS : INVALID_ARGUMENT;
}

int nvmlDeviceGetPowerUsage(void *device, unsigned *milliwatts) {
  *milliwatts = 698500;
  return SUCCESS;
}

int nvmlDeviceGetEnforcedPowerLimit(void *device, unsigned *milliwatts) { return NOT_SUPPORTED; }

int nvmlDeviceGetCurrentClocksThrottleReasons(void *device, unsigned long long *reasons) {
  *reasons = 0x1 /* idle */ | 0x2 /* set by the user */ | 0x4 /* power cap */;
  return SUCCESS;
}

int nvmlDeviceGetViolationStatus(void *device, int policy, Violation *time) {
  static unsigned long long power = 5000000000;
  time->reference = 77;
  time->violation = policy == 0 ? (power += 250000000) : 9;
  return SUCCESS;
}

// More than a first guess has room for.
int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count, Process *processes) {
  unsigned room = *count;
  *count = 40;
  if (room < 40) return INSUFFICIENT_SIZE;
  for (unsigned i = 0; i < 40; i++) processes[i] = (Process){5000000 + i, i == 0 ? -1ULL : (unsigned long long)i << 30, -1U, -1U};
  return SUCCESS;
}
