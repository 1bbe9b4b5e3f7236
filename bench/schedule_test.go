package bench

import (
	"strings"
	"testing"
)

func TestThreeArmsRunInTheDocumentedOrder(t *testing.T) {
	var got []string
	for _, triple := range Order([]string{"A", "B", "C"}, 7) {
		got = append(got, strings.Join(triple, ""))
	}
	if want := "ABC CAB BCA ACB BAC CBA ABC"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestEveryArmTakesEverySlotAndFollowsEveryOtherEquallyOften(t *testing.T) {
	for n := 1; n <= 9; n++ {
		arms, cycle := strings.Split("ABCDEFGHI"[:n], ""), n*(1+n%2)
		slots, follows := map[[2]any]int{}, map[[2]string]int{}
		order := Order(arms, cycle)
		for _, triple := range order {
			for slot, arm := range triple {
				slots[[2]any{arm, slot}]++
				if slot > 0 {
					follows[[2]string{triple[slot-1], arm}]++
				}
			}
		}
		if len(slots) != n*n || len(follows) != n*(n-1) || strings.Join(order[0], "") != strings.Join(arms, "") {
			t.Fatalf("%d arms: %v misses a slot or a pair, or does not start as given", n, order)
		}
		for pair, count := range follows {
			if count != cycle/n {
				t.Errorf("%d arms: %v occurs %d times, want %d", n, pair, count, cycle/n)
			}
		}
	}
}
