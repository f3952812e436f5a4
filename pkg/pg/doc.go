// Package pg learns policies for finite Markov decision processes by online
// policy gradient, and computes exactly how good they are.
//
// The method is that of Karimi, Miasojedow, Moulines and Wai (COLT 2019).
// With a softmax policy Π_η and its score ψ_η = ∇ log Π_η,
//
//	G ← λG + ψ_η(S, A)        η ← η + γ·G·R(S, A)
//
// climbs the long-run average reward J(η). Its mean field h_λ is not ∇J: the
// trace G forgets at the rate λ, which bounds its variance and leaves a bias.
//
// Describe the world as an [MDP] ([LoadMDP], [NewMDP]) or a [Simulator], and give
// it a family of policies with [NewModel]. Then
//
//   - [Train] learns a policy with no tuning, and [MDP.Assess] says how far one
//     is from the optimum and how much of that λ explains;
//   - [Model.Problem] gives the method as an sa.Problem, to study it;
//   - [Model.Exact] gives υ, J, ∇J, h_λ, Ĥ and the mixing constants at any η.
//
// # Rules
//
// States and actions are numbered from 0. When an episode ends, the next begins
// at once, so every reward is an average a step and not a return an episode.
// A table may have unreachable states, periodic chains and several closed
// classes; averages are those from its initial law.
//
// Mistakes come back as errors that name the place. The package never prints.
package pg
