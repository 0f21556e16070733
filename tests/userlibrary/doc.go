// Package userlibrary tests the libraries that a user describes, from a module of the user's own: cuSOLVER and cuSPARSE
// with their real headers, and an invented one whose C runs without a GPU.
package userlibrary
