package main

import "github.com/spf13/cobra"

func newSiteKeyCommand(c *console) *cobra.Command {
	var file configFlag
	cmd := &cobra.Command{
		Use:   "site-key",
		Short: "Print the public key that signs this site's reports and provenance",
		Long: `The daemon makes it at its first start. Saved as SITE.pub in the folder of "fleet --site-keys",
it enrolls the site.`,
		Example:           "tender site-key >shop-0421.pub",
		Args:              argCount(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			key, err := file.client(c).SiteKey()
			if err == nil {
				_, err = c.out.Write(key)
			}
			return err
		},
	}
	file.addFlag(cmd)
	return cmd
}
