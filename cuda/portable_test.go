package cuda

import "testing"

func TestThePortableSettingIsAComputeCapability(t *testing.T) {
	for text, want := range map[string]int32{"": 90, "75": 75, "8.6": 86, "sm_80": 80, "90": 90, "120": 120, "1": 0, "true": 0} {
		t.Setenv("CAPBENCH_CUDA_PORTABLE", text)
		if got, err := newestWanted(); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q gave %d, %v", text, got, err)
		}
	}
}
