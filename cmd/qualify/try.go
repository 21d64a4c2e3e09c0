package main

import "github.com/spf13/cobra"

func newTryCommand() *cobra.Command { return &cobra.Command{Use: "try"} }
