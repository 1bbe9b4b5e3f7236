// Package reports shows campaigns to people and to other programs. It reads only records.
//
// No report gives a campaign's speed without its failure, waivers and unchecked gates, or a superseded figure
// without saying so. Names, prompts and model output stay text in every format.
package reports
