package records

// Rules is the version of the judge's rules under which a new campaign runs. A campaign is judged for ever by the
// rules that it ran under, so that its record still verifies after the judge has grown stricter.
const Rules = 2
